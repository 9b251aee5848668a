package policies

var summaries = map[string]string{
	unreadableValue.id:         "The stock controller cannot use one of the check's values",
	selectsEverything.id:       "An empty selector selects every Machine",
	controlPlaneQuorum.id:      "Two control-plane Machines could be replaced together, which loses etcd's quorum",
	healthyCondition.id:        "A condition that healthy Nodes have counts as unhealthy",
	neverRemediates.id:         "maxUnhealthy rounds down to 0 for the pool, so no Machine is ever replaced",
	noShortCircuit.id:          "maxUnhealthy is so high that a shared outage gets the whole pool replaced",
	hastyTimeout.id:            "A condition's timeout runs out before a Node could recover by itself",
	hastyStartup.id:            "nodeStartupTimeout runs out while a new Machine is still booting",
	includesControlPlane.id:    "A selector for workers also selects control-plane Machines",
	disablesNodeHealthCheck.id: "The check switches off every medik8s NodeHealthCheck in the cluster",
	deadCondition.id:           "No Node can ever have the condition",
	missesDeadNodes.id:         "The check does not watch Ready=Unknown, so it misses a Node that stops reporting",
	remediationOff.id:          "maxUnhealthy switches remediation off",
	overlap.id:                 "One fault on one Machine sets off another check too",
	matchesNothing.id:          "The selector matches no Machine and no MachineSet's template",
	uncoveredPool:              "No health check selects the Machines of a MachineSet",
}

// Summary says in one sentence what a rule finds. It is empty for an id that is not among RuleIDs.
func Summary(id string) string { return summaries[id] }
