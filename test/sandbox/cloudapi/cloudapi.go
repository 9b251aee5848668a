// Package cloudapi puts a simulated Keystone and Nova, or EC2, in front of the sandbox's simulated cloud, so that
// machineguard can be given cloud credentials. It knows only the calls that machineguard makes.
// On vSphere and bare metal it only gives access: the faults there are sandbox.VCenter's and sandbox.Rack's.
package cloudapi

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/machineguard/machineguard/test/sandbox"
)

// API is a running endpoint.
type API struct {
	// Args are the flags that point machineguard at it.
	Args []string
	// Credentials is the folder that they name. Its files are the keys of the cloud's Secret.
	Credentials string

	cluster *sandbox.Cluster
	// direct is true if machineguard's calls do not pass through here.
	direct bool
	mux    *http.ServeMux

	mu         sync.Mutex
	random     *rand.Rand
	errorRate  float64
	calls      int
	failed     int
	unexpected []string
	// The maps are by the cloud's own id.
	lies         map[string]Lie
	lookups      map[string]int
	refusals     map[string]Refusal
	interceptors map[string]Interceptor
	switches     map[string]Switches
}

// Lie is a wrong answer about an instance.
type Lie int

// The lies.
const (
	// NeverHeardOf is a bare "not found", as credentials for the wrong project get.
	NeverHeardOf Lie = iota + 1
	// Deleted is all the proof of a deletion.
	Deleted
)

// Serve starts a platform's endpoint, which stops with the cluster. The seed decides which calls fail.
func Serve(c *sandbox.Cluster, platform sandbox.Platform, seed uint64) (*API, error) {
	a := &API{
		cluster: c, mux: http.NewServeMux(), random: rand.New(rand.NewPCG(seed, 0)),
		lies: map[string]Lie{}, lookups: map[string]int{},
		refusals: map[string]Refusal{}, interceptors: map[string]Interceptor{}, switches: map[string]Switches{},
	}
	a.direct = platform == sandbox.VSphere || platform == sandbox.BareMetal
	switch platform {
	case sandbox.VSphere:
		return a, a.admitToVCenter()
	case sandbox.BareMetal:
		return a, a.admitToHosts()
	}
	a.mux.HandleFunc("/", a.unknownCall)
	url, err := c.ServeTLS(http.HandlerFunc(a.serve))
	if err != nil {
		return nil, err
	}
	file, credentials := "clouds.yaml", a.openStack
	if platform == sandbox.AWS {
		file, credentials = "credentials", a.aws
	}
	return a, a.writeSecret(platform, map[string]string{file: credentials(url)})
}

// writeSecret adds the sandbox's CA to the keys, and sets Credentials and Args.
func (a *API) writeSecret(platform sandbox.Platform, keys map[string]string) error {
	dir, err := os.MkdirTemp(a.cluster.Dir, "cloud-credentials-")
	if err != nil {
		return err
	}
	a.Credentials = dir
	a.Args = []string{"--cloud=" + strings.ToLower(string(platform)), "--cloud-credentials=" + dir}
	keys["ca-bundle.pem"] = string(a.cluster.CABundle())
	for key, value := range keys {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, key), []byte(value), 0o600))
	}
	return err
}

// SetErrorRate makes a share of the calls fail with 429, 500 or 503.
func (a *API) SetErrorRate(rate float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.errorRate = rate
}

// Tell makes the endpoint lie about an instance. The provider and the kubelets still see the truth.
func (a *API) Tell(lie Lie, providerID string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lies[path.Base(providerID)] = lie
}

// Lookups counts the answers given about an instance.
func (a *API) Lookups(providerID string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lookups[path.Base(providerID)]
}

// find returns what the endpoint says of an instance.
func (a *API) find(id string) (sandbox.Record, bool) {
	record, found := a.cluster.Sim.Find(id)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lookups[id]++
	switch a.lies[id] {
	case NeverHeardOf:
		return sandbox.Record{}, false
	case Deleted:
		record.Deleted = time.Now()
	}
	return record, found
}

// Calls counts the requests so far, and those among them that were made to fail.
func (a *API) Calls() (all, failed int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls, a.failed
}

// Unexpected lists the requests that were neither a login nor a known read. Stops and starts are among them.
func (a *API) Unexpected() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.unexpected)
}

func (a *API) serve(w http.ResponseWriter, r *http.Request) {
	if status := a.drawFailure(); status != 0 {
		http.Error(w, "simulated failure", status)
		return
	}
	a.mux.ServeHTTP(w, r)
}

func (a *API) drawFailure() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls++
	if a.random.Float64() >= a.errorRate {
		return 0
	}
	a.failed++
	failures := []int{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable}
	return failures[a.random.IntN(len(failures))]
}

func (a *API) unknownCall(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unexpected = append(a.unexpected, strings.TrimSpace(r.Method+" "+r.URL.Path+" "+r.FormValue("Action")))
	w.WriteHeader(http.StatusNotImplemented)
}
