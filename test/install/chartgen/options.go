package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/evidence"
)

// An option is a value of the chart that chooses an overlay or a component.
type option struct {
	name string
	// values start with the default.
	values []string
}

const (
	off = "false"
	on  = "true"
)

var (
	certificates = option{"certificates", []string{"cert-manager", "service-ca"}}
	monitoring   = option{"monitoring", []string{"none", "user-workload", "platform"}}
	cloud        = option{"cloud", append([]string{"none"}, evidence.Clouds()...)}
	fencing      = option{"fencing", []string{off, on}}

	// groups hold the options that change what each other gives. Options of different groups are never built together:
	// TestTheChartEqualsTheKustomizeOutput shows that they compose.
	groups  = [][]option{{certificates, monitoring}, {cloud, fencing}}
	options = slices.Concat(groups...)
)

func (o option) isBoolean() bool { return slices.Equal(o.values, []string{off, on}) }

// A choice gives each option, by its name, a value.
type choice map[string]string

// choicesToBuild has each group's combinations, with the other groups at their defaults.
func choicesToBuild() []choice {
	defaults := choice{}
	for _, o := range options {
		defaults[o.name] = o.values[0]
	}
	all := []choice{defaults}
	for _, group := range groups {
		combinations := []choice{defaults}
		for _, o := range group {
			combinations = vary(combinations, o)
		}
		all = append(all, combinations[1:]...)
	}
	// templates/checks.yaml refuses these.
	return slices.DeleteFunc(all, func(c choice) bool { return c[fencing.name] == on && c[cloud.name] == "none" })
}

func vary(choices []choice, o option) []choice {
	var varied []choice
	for _, c := range choices {
		for _, value := range o.values {
			changed := maps.Clone(c)
			changed[o.name] = value
			varied = append(varied, changed)
		}
	}
	return varied
}

func (c choice) kustomization() string {
	var components []string
	if c[cloud.name] != "none" {
		components = append(components, c[cloud.name])
	}
	if c[fencing.name] == on {
		components = append(components, "fencing")
	}
	if c[monitoring.name] != "none" {
		component := map[string]string{"user-workload": "user-monitoring", "platform": "monitoring"}[c[monitoring.name]]
		if c[certificates.name] == "service-ca" {
			component += "-service-ca"
		}
		components = append(components, component)
	}
	for i := range components {
		components[i] = "manifests/components/" + components[i]
	}
	return fmt.Sprintf("resources: [manifests/overlays/%s]\ncomponents: [%s]\n", c[certificates.name], strings.Join(components, ", "))
}
