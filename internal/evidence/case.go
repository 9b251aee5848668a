// Package evidence answers whether an instance is alive, silent, off or gone. It alone reads a proof or a cloud's
// answer: they are kept in unexported fields, and other packages get only a Case's conclusions.
package evidence

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// offLasts is how old the cloud's word that an instance is off may be when an action rests on it.
	offLasts = 10 * time.Second
	// cloudWordLasts outlasts the longest pause between two calls to the cloud.
	cloudWordLasts = 5 * time.Minute
)

// Grade is how well it is known that an instance is lost.
type Grade int

const (
	// Contradicted means that it seemed lost and was not. Nothing is done until there is proof.
	Contradicted Grade = iota
	// Discredited means that the provider called it missing at a time when it was wrong about another. That needs proof too.
	Discredited
	// Silent means that its Node is down or missing, and no more.
	Silent
	// Alleged means that the provider has failed the Machine, and nobody else has spoken.
	Alleged
	// Corroborated means that the provider says it is missing, and someone else has removed its Node.
	Corroborated
	// Proved means that the cloud says that the guest cannot be running.
	Proved
)

// Known is what the fleet holds on one instance. No live read can give it.
type Known struct {
	Storm StormFacts
	// Records are the instance's Repairs, oldest first.
	Records []*fleet.Repair
	// Fence is the one of them that is a Fence and is not over, or nil.
	Fence *fleet.Repair
	// Others is the zero value unless the instance MayBeFenced.
	Others OtherLeases

	mayBeFenced     bool
	zone, instance  string
	entry           entry
	misreports      []time.Time
	missingButReady []*fleet.Machine
	late            fleet.LateLease
	dates           fleet.Dates
	problem         fleet.StateProblem
}

// KnownOf gathers it for what Machine.Instance names.
func KnownOf(f *fleet.Fleet, zone, instance string) Known {
	k := Known{
		Storm: stormsOver(f, zone, instance), Records: f.RepairsOf(instance), Fence: f.OpenFenceOf(instance),
		zone: zone, instance: instance, entry: entryOf(f, instance), misreports: misreports.Of(f),
		missingButReady: missingButReady.Of(f), dates: f.DatesOf(instance), problem: f.StateProblem(),
	}
	m, n := assess.ObjectsOf(f, instance)
	k.Records = slices.DeleteFunc(k.Records, func(r *fleet.Repair) bool { return OfAnEarlierMachine(r, m) })
	if OfAnEarlierMachine(k.Fence, m) {
		k.Fence = nil
	}
	if n == nil {
		return k
	}
	k.late = f.Late(n.Name)
	silent := k.late != fleet.LateLease{} || n.Unreachable()
	k.mayBeFenced = m != nil && silent && f.Config().For(m.Labels).Repair.Fences()
	if k.mayBeFenced {
		k.Others = otherLeases(f, n.Name, zone)
	}
	return k
}

// Current gathers it again.
func (k Known) Current(f *fleet.Fleet) Known { return KnownOf(f, k.zone, k.instance) }

// Instance is the one that it is about.
func (k Known) Instance() string { return k.instance }

// Late is the zero value unless the Lease of the instance's Node is late.
func (k Known) Late() fleet.LateLease { return k.late }

// WorthAsking reports whether the cloud should be asked although the Node looks well: its Lease is late, it is being
// fenced, or there is a word of the cloud's that it may take back.
func (k Known) WorthAsking() bool {
	return k.late != fleet.LateLease{} || k.Fence != nil || k.entry.awaitsCloud()
}

// GoneAgainSince reports whether the stored proof is newer than an action that was done on an earlier one.
func (k Known) GoneAgainSince(action time.Time) bool {
	return k.entry.Proof != "" && k.entry.cloudSpoke.After(action)
}

// Awaiting reports whether there is evidence about an instance that calls for a decision, however well its objects look.
func Awaiting(f *fleet.Fleet, instance string) bool { return entryOf(f, instance).awaitsCloud() }

// Heard is what live reads of the Lease and calls to the cloud have said of one instance.
type Heard struct {
	Lease LeaseReads
	Cloud Answer
}

// Case is all the evidence about one instance at one moment.
type Case struct {
	known Known
	// entry is the stored one, with all that has been heard since.
	entry entry
	heard statements
	lease LeaseReads
	cloud Answer
	claim claim
	// machine is empty once it is gone, and node is nil if no Node has the instance's id.
	machine  *fleet.Machine
	node     *fleet.Node
	platform Platform
	now      time.Time
}

// Weigh opens the case. The Machine or the Node may be nil.
func (k Known) Weigh(heard Heard, m *fleet.Machine, n *fleet.Node, now time.Time) *Case {
	c := &Case{known: k, lease: heard.Lease, cloud: heard.Cloud, machine: cmp.Or(m, &fleet.Machine{}), node: n, now: now}
	if m != nil {
		c.claim, c.platform = claimOf(m, k.entry, c.OurTime(m.FailedSince)), PlatformOf(m.ProviderID)
	} else if n != nil {
		c.platform = PlatformOf(n.ProviderID)
		for _, r := range k.Records {
			if !c.claim.missing() && !c.DownSince().After(r.Created) {
				c.claim = recordedClaim(r, n)
			}
		}
	}
	c.heard = statements{machine: tiedTo(c.machine), cloud: heard.Cloud, lease: c.liveRead(), noNode: n == nil}
	c.entry = k.entry.with(c.heard)
	if c.Gone() && !c.cloud.proves() {
		c.cloud = Answer{instance: cloud.Instance{State: cloud.Deleted, Detail: c.entry.Proof}}
	}
	if !c.Gone() {
		c.heard.found = cmp.Or(c.cloudContradiction(), annotated(c.machine), c.lifeAfterFailure())
		c.entry = k.entry.with(c.heard)
	}
	c.entry.contradiction = c.entry.at(now)
	return c
}

// OurTime turns a timestamp of the Machine or its Node into a time that a wait may count from.
func (c *Case) OurTime(stamp time.Time) time.Time { return c.known.dates.Own(stamp, c.now) }

// Grade is what every decision reads.
func (c *Case) Grade() Grade {
	switch {
	case c.Gone():
		return Proved
	case c.contradiction().Doubt != "":
		return Contradicted
	case c.discredit() != "":
		return Discredited
	case c.claim.failed.IsZero():
		return Silent
	case c.ProviderSaysGone() && c.node == nil:
		return Corroborated
	}
	return Alleged
}

// Gone reports whether the guest cannot be running.
func (c *Case) Gone() bool { return c.entry.Proof != "" }

// StateProblem is what is wrong with the stored evidence, unless this case needs none of it.
func (c *Case) StateProblem() fleet.StateProblem {
	switch {
	case c.node == nil && c.machine.NodeRef == "" && !c.claim.missing() && c.machine.Name != "":
		return fleet.StateProblem{}
	case c.Gone():
		// What cannot be read may say that this very proof was void. What cannot be saved is still in memory.
		return fleet.StateProblem{Unreadable: c.known.problem.Unreadable}
	}
	return c.known.problem
}

// ProofVoid reports whether there was a proof, and the Lease or the cloud has taken it back.
func (c *Case) ProofVoid() bool { return c.entry.Outlived || c.entry.TakenBack }

// FailedAt is when the provider gave up on the instance, by our clock; zero if it has not.
func (c *Case) FailedAt() time.Time {
	return when.Latest(c.claim.failed, c.OurTime(c.machine.FailedSince))
}

// CalledMissing reports whether the provider has said that the instance is missing, rightly or not.
func (c *Case) CalledMissing() bool { return c.claim.missing() }

// ProviderSaysGone reports whether it has said so on a platform where that means that the guest is gone.
func (c *Case) ProviderSaysGone() bool { return c.claim.missing() && c.platform.missingMeansGone }

// AllegedGone reports whether it has, and nothing speaks against that.
func (c *Case) AllegedGone() bool {
	return c.Grade() == Alleged && c.ProviderSaysGone() && !c.cloud.seesInstance()
}

// InError reports whether the provider or the cloud last saw the instance in ERROR.
func (c *Case) InError() bool { return c.machine.Errored() || c.cloud.instance.State == cloud.Errored }

// Recovered reports whether the instance is in order although its Machine, which is not Failed, may say otherwise.
func (c *Case) Recovered() bool { return !c.machine.Failed() && c.cloud.instance.State == cloud.Exists }

// SeenByCloud reports whether the cloud's last word is that the instance exists.
func (c *Case) SeenByCloud() bool { return !c.Gone() && c.cloud.seesInstance() }

// UnheardOf reports whether the cloud has no record of the instance, not even of its deletion.
func (c *Case) UnheardOf() bool { return c.cloud.instance.State == cloud.NotFound }

// AwaitedUntil is when we stop waiting for the cloud, which may be about to contradict less than proof; zero if we are not.
func (c *Case) AwaitedUntil() time.Time {
	if c.Gone() || !c.now.Before(c.cloud.awaitedUntil) {
		return time.Time{}
	}
	return c.cloud.awaitedUntil
}

// Off reports whether the cloud, which still answers, last saw the instance switched off. Off does not last, so a taint
// or an instance-state never shows it, and an action may rest on it only while that is JustHeard.
func (c *Case) Off() bool {
	return c.cloud.instance.Stopped && c.cloudAnswers()
}

// cloudAnswers takes no answer from before a fence's last step or request, and compares no clocks to tell that.
func (c *Case) cloudAnswers() bool {
	atThisStep := c.cloud.fence == c.known.AtThisStep(Question{}).Fence
	return atThisStep && c.cloud.failure == "" && c.now.Before(c.cloud.askedAt.Add(cloudWordLasts))
}

// JustHeard reports whether the cloud's last word is from a moment ago.
func (c *Case) JustHeard() bool { return c.now.Before(c.cloud.askedAt.Add(offLasts)) }

// mayBeOff is only ever a reason to hold back. What the objects say can be an hour old, so the cloud's word overrules it.
func (c *Case) mayBeOff() bool {
	marked := c.machine.Stopped() || c.node != nil && c.node.ShutDown
	return c.cloud.instance.Stopped || marked && (!c.cloud.seesInstance() || c.cloud.failure != "")
}

// RecheckMayHarm says why the provider should not look, and when that may end. If it reconciles while its lookup is
// wrong, the Machine becomes Failed permanently.
func (c *Case) RecheckMayHarm() (why string, until time.Time) {
	misreports, cloudUntil := c.known.misreports, c.cloud.askedAt.Add(cloudWordLasts)
	switch {
	case c.node != nil && !c.node.Unreachable():
		return "while its Node is not Ready=Unknown", time.Time{}
	case c.mayBeOff():
		return "at an instance that is stopped", time.Time{}
	case c.known.Fence != nil:
		return "during a fence", time.Time{}
	case claim{missingFrom: c.now, missingTo: c.now}.near(misreports):
		return "so soon after it was wrong about another", misreports[len(misreports)-1].Add(discreditSpan + time.Second)
	case c.cloud.seesInstance() && c.now.Before(cloudUntil):
		return "while the cloud sees the instance", cloudUntil
	}
	return "", time.Time{}
}

// News returns what is to be stored, so that a later reboot does not look like a death, or nil. again is when there may
// be some although nothing changes.
func (c *Case) News() (news *News, again time.Time) {
	if judged := c.claim.seen.Add(LifeAfter); !c.Gone() && c.entry.Doubt == "" && c.now.Before(judged) {
		again = judged
	}
	stored := c.known.entry
	stored.Machine, stored.contradiction = c.entry.Machine, stored.at(c.now)
	if c.entry != stored {
		news = &News{c.known.instance, c.heard}
	}
	return news, again
}

// CloudSays is the cloud's word on the instance, for people, and the fault that it gives. Either may be empty.
func (c *Case) CloudSays() (detail, fault string) {
	return c.cloud.instance.Detail, strings.TrimSpace(c.cloud.instance.Fault)
}

// LastWord adds to a message what the provider and the cloud have said, if anything.
func (c *Case) LastWord() string {
	var words []string
	detail, fault := c.CloudSays()
	if c.machine.Error != "" {
		words = append(words, "the provider says "+strconv.Quote(text.Clip(c.machine.Error, 300)))
	}
	if detail != "" {
		words = append(words, detail)
	}
	if fault != "" {
		words = append(words, "its fault is "+strconv.Quote(text.Clip(fault, 300)))
	}
	if c.cloud.failure != "" {
		words = append(words, "asking the cloud failed: "+c.cloud.failure)
	}
	if len(words) == 0 {
		return ""
	}
	return " (" + strings.Join(words, "; ") + ")"
}
