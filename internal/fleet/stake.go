package fleet

import "time"

// Stake is what would be lost with a Node's instance. It is read when needed, and never watched.
type Stake struct {
	// Blockers names the pods and budgets in the way of its drain.
	Blockers string
	// LocalData names each volume that exists only there, with its pod.
	LocalData []string
	// Budgets are the PodDisruptionBudgets that would refuse the eviction of a pod on it, or are spent and have a StatefulSet's there.
	Budgets []Budget
}

// Budget is a PodDisruptionBudget with all its pods, on whatever Node.
type Budget struct {
	// Name is namespace/name.
	Name string
	// Expected is how many pods it should have, as far as it knows.
	Expected int
	Members  []Member
}

// Member is one of a Budget's pods that has not finished, and has not been replaced.
type Member struct {
	// Name is namespace/name.
	Name    string
	Node    string
	Created time.Time
	Ready   bool
	// KeepsName is true if its successor will have its name, as in a StatefulSet.
	KeepsName bool
}
