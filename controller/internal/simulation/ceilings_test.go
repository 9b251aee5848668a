package simulation

import "testing"

func (t *tally) wantUnderCeilings(*testing.T) {}
