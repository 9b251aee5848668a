package kustomize

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/text"
)

var (
	// remote matches all that kustomize would download or clone. It has no setting that forbids either.
	remote = regexp.MustCompile(`(?i)^(git::|https?:|[a-z]+://|[a-z][a-z0-9-]*@|github\.com[/:])`)
	// remoteInJSON matches a string, or a generator's key=path, that kustomize would download.
	remoteInJSON = regexp.MustCompile(`(?i)([^\\]"|=)https?:`)
	// suggestive matches the name of something that cannot be read, and that may hold Machines or health checks.
	suggestive = regexp.MustCompile(`(?i)machine-?(set|api)|health-?check|\bmhcs?\b`)
)

// makeLocal takes out of a kustomization whatever needs the network, Helm or a plugin, and notes the files it names.
//
//nolint:staticcheck // Repositories still use the deprecated fields.
func (b *Builder) makeLocal(f *folder) error {
	k := &f.safe
	for _, paths := range []*[]string{&k.Resources, &k.Components} {
		*paths = keep(*paths, func(path *string) bool { return b.resource(f, path) })
	}
	for _, paths := range []*[]string{&k.Crds, &k.Configurations} {
		*paths = keep(*paths, func(path *string) bool { return b.file(f, path) })
	}
	patch := func(path *string) bool {
		f.patches = append(f.patches, document.RealPath(f.join(*path)))
		return b.file(f, path)
	}
	for _, patches := range []*[]types.Patch{&k.Patches, &k.PatchesJson6902} {
		*patches = keep(*patches, func(p *types.Patch) bool { return patch(&p.Path) })
	}
	k.PatchesStrategicMerge = keep(k.PatchesStrategicMerge, func(p *types.PatchStrategicMerge) bool { return patch((*string)(p)) })
	k.Replacements = keep(k.Replacements, func(r *types.ReplacementField) bool { return b.file(f, &r.Path) })
	if path, set := k.OpenAPI["path"]; set && !b.file(f, &path) {
		k.OpenAPI = nil
	} else if set {
		k.OpenAPI["path"] = path
	}
	for i := range k.ConfigMapGenerator {
		b.sources(f, &k.ConfigMapGenerator[i].KvPairSources)
	}
	for i := range k.SecretGenerator {
		b.sources(f, &k.SecretGenerator[i].KvPairSources)
	}
	for _, chart := range k.HelmCharts {
		f.leaveOut(chart.Name, "is a Helm chart, which is not rendered", "kustomize build --enable-helm")
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
	if err := boundAliases(f.typed); err != nil {
		return err
	}
	for _, plugins := range []*[]string{&k.Generators, &k.Transformers, &k.Validators} {
		*plugins = keep(*plugins, func(plugin *string) bool { return b.plugin(f, plugin) })
	}
	k.BuildMetadata = []string{types.OriginAnnotations}
	return nil
}

// keep lets the test change the entries that it keeps.
func keep[T any](list []T, test func(*T) bool) (kept []T) {
	for _, entry := range list {
		if test(&entry) {
			kept = append(kept, entry)
		}
	}
	return kept
}

// local reports whether a path may stay. A local one that only looks remote is made to look local.
func (f *folder) local(path *string) bool {
	if !remote.MatchString(*path) {
		return true
	}
	if _, err := os.Stat(f.join(*path)); err != nil {
		f.leaveOut(*path, "is remote, and is not fetched", "kustomize build")
		return false
	}
	*path = "./" + *path
	return true
}

func (f *folder) join(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.dir, path)
}

func (b *Builder) file(f *folder, path *string) bool {
	if !f.local(path) {
		return false
	}
	if *path != "" {
		b.use(f, f.join(*path))
	}
	return true
}

func (b *Builder) resource(f *folder, path *string) bool {
	if !f.local(path) {
		return false
	}
	switch info, err := os.Stat(f.join(*path)); {
	case err != nil:
		f.wanted, f.lacksFile = f.wanted || suggestive.MatchString(*path), true
	case info.IsDir():
		used := b.folder(document.RealPath(f.join(*path)))
		f.inner, used.isInner = append(f.inner, used), true
	default:
		b.use(f, f.join(*path))
	}
	return true
}

func (b *Builder) sources(f *folder, s *types.KvPairSources) {
	data := func(path *string) bool {
		f.data = append(f.data, document.RealPath(f.join(*path)))
		return b.file(f, path)
	}
	s.EnvSources = keep(s.EnvSources, data)
	s.FileSources = keep(s.FileSources, func(source *string) bool {
		key, path, named := strings.Cut(*source, "=")
		if !named {
			return data(source)
		}
		kept := data(&path)
		*source = key + "=" + path
		return kept
	})
}

// plugin keeps a file or inline text that configures only kustomize's built-in plugins, and gives them no URL.
func (b *Builder) plugin(f *folder, entry *string) bool {
	name, config := *entry, []byte(*entry)
	if !f.local(entry) {
		return false
	}
	// kustomize takes it for inline text if it can, which needs a colon.
	if !strings.Contains(*entry, ":") {
		// A folder has no text, and so is left out.
		config, _ = read(f.join(*entry))
	}
	if !builtIn(config) {
		f.leaveOut(name, "is not a file of built-in plugins that read only local files, and is not run", "kustomize build --enable-alpha-plugins")
		return false
	}
	return b.file(f, entry)
}

func builtIn(config []byte) bool {
	nodes, problem := document.ParseAll(config)
	if problem != nil || slices.ContainsFunc(nodes, func(n *document.Node) bool { return boundAliases(n) != nil }) {
		return false
	}
	plugins, err := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory()).NewResMapFromBytes(config)
	if err != nil {
		return false
	}
	for _, plugin := range plugins.Resources() {
		encoded, err := plugin.MarshalJSON()
		if err != nil || plugin.GetApiVersion() != "builtin" || strings.HasPrefix(plugin.GetKind(), "Helm") || remoteInJSON.Match(encoded) {
			return false
		}
	}
	return plugins.Size() > 0
}

// boundAliases parses the inline patches under the keys patch, patches and paths, and those that start alike.
// kustomize would expand their aliases without limit.
func boundAliases(n *document.Node) (err error) {
	if hasAliases(n.Text) {
		if _, problem := document.ParseAll([]byte(n.Text)); problem != nil {
			return &document.Error{Line: n.Line, Message: "has a patch that " + problem.Message}
		}
	}
	for _, item := range n.Items {
		err = cmp.Or(err, boundAliases(item))
	}
	for _, field := range n.Fields {
		if key := strings.ToLower(field.Key); strings.HasPrefix(key, "pat") || key == "items" {
			err = cmp.Or(err, boundAliases(field.Value))
		}
	}
	return err
}

func hasAliases(text string) bool { return strings.Contains(text, "&") && strings.Contains(text, "*") }

func (f *folder) leaveOut(name, why, command string) {
	const enough = 20
	f.wanted = f.wanted || suggestive.MatchString(name)
	if len(f.leftOut) < enough {
		f.leftOut = append(f.leftOut, Note{f.file, lineOf(f.typed, name), text.Quote(name) + " " + why, command})
	}
}

// lineOf finds the first string that ends with some text, or gives 0.
func lineOf(n *document.Node, ending string) (line int) {
	n.Rewrite(func(value *document.Node) {
		if value.Kind == document.String && strings.HasSuffix(value.Text, ending) {
			line = cmp.Or(line, value.Line)
		}
	})
	return line
}
