package cloud

import (
	"errors"
	"testing"
)

func TestAReaderAloneRefusesToSwitch(t *testing.T) {
	c := From(struct{ Reader }{})
	for _, err := range []error{c.SwitchOff(t.Context(), Ref{}), c.SwitchOn(t.Context(), Ref{})} {
		if !errors.Is(err, ErrRefused) {
			t.Errorf("got %v", err)
		}
	}
}

func TestACloudOrNoneStaysAsItIs(t *testing.T) {
	for _, c := range []Cloud{nil, struct{ Cloud }{}} {
		if got := From(c); got != c {
			t.Errorf("%#v became %#v", c, got)
		}
	}
}
