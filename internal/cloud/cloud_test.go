package cloud

import "testing"

func TestEachPlatformsWordsForStopped(t *testing.T) {
	for word, want := range map[string]bool{
		"SHUTOFF": true, "stopped": true, "poweredOff": true, "suspended": true,
		"Stopped": true, "Deallocated": true, "TERMINATED": true, "SUSPENDED": true,
		"terminated": false, "Deallocating": false, "Stopping": false, "STOPPING": false, "REPAIRING": false,
		"Running": false, "provisioned": false, "": false,
	} {
		if IsStopped(word) != want {
			t.Errorf("IsStopped(%q) is not %t", word, want)
		}
	}
}
