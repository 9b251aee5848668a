package status

// Cause is a stable word for what is wrong. Where only a verdict tells, it is that verdict's reason.
type Cause string

// The causes.
const (
	Outage          Cause = "Outage"
	NodeDown        Cause = "NodeDown"
	NodeMissing     Cause = "NodeMissing"
	NodeUnseen      Cause = "NodeUnseen"
	JustJoined      Cause = "JustJoined"
	Remediating     Cause = "Remediating"
	NodeNotReady    Cause = "NodeNotReady"
	NodeImpaired    Cause = "NodeImpaired"
	Fencing         Cause = "Fencing"
	StillTainted    Cause = "StillTainted"
	Cordoned        Cause = "Cordoned"
	UnlinkedNode    Cause = "UnlinkedNode"
	OrphanNode      Cause = "OrphanNode"
	Stranded        Cause = "Stranded"
	ProviderBlind   Cause = "ProviderBlind"
	InstanceStopped Cause = "InstanceStopped"
	InstanceMissing Cause = "InstanceMissing"
	FailedButAlive  Cause = "FailedButAlive"
	MachineFailed   Cause = "MachineFailed"
	CreateError     Cause = "CreateError"
	PendingCSR      Cause = "PendingCSR"
	NotReconciled   Cause = "NotReconciled"
	NotJoining      Cause = "NotJoining"
	Provisioning    Cause = "Provisioning"
	Hook            Cause = "Hook"
	DrainBlocked    Cause = "DrainBlocked"
	Draining        Cause = "Draining"
	SkippedButAlive Cause = "SkippedButAlive"
	DeleteError     Cause = "DeleteError"
	DeletionStuck   Cause = "DeletionStuck"
	Deleting        Cause = "Deleting"
	PoolShort       Cause = "PoolShort"
	ControllersDown Cause = "ControllersDown"
	UndecodableMHC  Cause = "UndecodableHealthCheck"

	PowerCycle        Cause = "PowerCycle"
	HostError         Cause = "HostError"
	Reregistered      Cause = "Reregistered"
	NoMachine         Cause = "NoMachine"
	PausedHealthCheck Cause = "PausedHealthCheck"
	PausedRepairs     Cause = "PausedRepairs"
	PolicyMissing     Cause = "PolicyMissing"
)

// Severity ranks incidents.
type Severity string

// The severities. A Notice is the ordinary course of things.
const (
	Critical Severity = "Critical"
	Warning  Severity = "Warning"
	Notice   Severity = "Notice"
)

var worstFirst = []Severity{Critical, Warning, Notice}

// ofSettings reports whether a cause can stand while every Machine is well.
func (c Cause) ofSettings() bool {
	return c == PausedHealthCheck || c == PausedRepairs || c == PolicyMissing
}

type description struct {
	severity Severity
	title    string
}

var descriptions = map[Cause]description{
	Outage:          {Critical, "Outage"},
	ControllersDown: {Critical, "The stock controllers are down, so no Machine is created, deleted or remediated"},
	UndecodableMHC:  {Critical, "The stock controller cannot decode a health check, which blinds it to changes in all of them"},
	ProviderBlind:   {Critical, "The provider cannot look instances up"},
	FailedButAlive:  {Critical, "Phase is Failed, but the Node is alive"},
	SkippedButAlive: {Critical, "Node has returned, but its instance will be destroyed with no drain"},
	NodeDown:        {Warning, "Node is unreachable (Ready=Unknown)"},
	NodeMissing:     {Warning, "Node is gone"},
	NodeUnseen:      {Warning, "Node is not in the files that could be read"},
	Remediating:     {Warning, "Node is being remediated"},
	Fencing:         {Warning, "Being fenced"},
	NodeNotReady:    {Warning, "Node is not Ready"},
	NodeImpaired:    {Warning, "Node is Ready but impaired"},
	StillTainted:    {Warning, "Node is back, but still has the out-of-service taint"},
	UnlinkedNode:    {Warning, "Node is down and linked to no Machine"},
	OrphanNode:      {Warning, "Node has outlived its Machine"},
	Stranded:        {Warning, "Pods or volumes are stuck on a deleted Node"},
	InstanceStopped: {Warning, "Instance is stopped"},
	InstanceMissing: {Warning, "The provider says that the instance is missing"},
	MachineFailed:   {Warning, "The provider has given up"},
	CreateError:     {Warning, "The provider cannot create the instance"},
	PendingCSR:      {Warning, "The kubelet waits for a CSR to be approved"},
	NotReconciled:   {Warning, "The Machine controller has not taken it up"},
	NotJoining:      {Warning, "No Node has joined"},
	Hook:            {Warning, "Deletion waits for a lifecycle hook"},
	DrainBlocked:    {Warning, "Drain is blocked"},
	DeleteError:     {Warning, "The provider cannot delete the instance"},
	DeletionStuck:   {Warning, "Deletion is stuck"},
	PoolShort:       {Warning, "Pool has fewer Machines than replicas"},
	Cordoned:        {Notice, "Node is cordoned"},
	Provisioning:    {Notice, "Being provisioned"},
	JustJoined:      {Notice, "Node may have joined while the files were gathered"},
	Draining:        {Notice, "Being drained"},
	Deleting:        {Notice, "Being deleted"},

	PowerCycle:        {Warning, "Host is being power-cycled"},
	HostError:         {Notice, "BareMetalHost reports an error"},
	Reregistered:      {Warning, "Node has registered again after its Machine was deleted"},
	NoMachine:         {Warning, "Node is named after a pool, but has no Machine"},
	PausedHealthCheck: {Warning, "Health check is PAUSED, so its Machines are neither replaced nor fenced"},
	PausedRepairs:     {Warning, "Repairs are PAUSED with no end set"},
	PolicyMissing:     {Warning, "There is no policy, so nothing is repaired"},
}
