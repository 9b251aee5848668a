package policies

// remediationOff finds a check that has been switched off, which is easy to forget.
var remediationOff = &rule{id: "remediation-off", find: func(s *subject) []flaw {
	if !s.limit.readable || s.limit.value != 0 {
		return nil
	}
	return s.useLimit(flaw{action: warn,
		message: s.limit.String() + " turns remediation off, so neither this check nor machineguard replaces a Machine that it selects"})
}}
