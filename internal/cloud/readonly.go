package cloud

import (
	"context"
	"fmt"
)

// From returns r if it can switch, and otherwise a Cloud that refuses to. It is nil if r is.
func From(r Reader) Cloud {
	if c, switches := r.(Cloud); switches || r == nil {
		return c
	}
	return readOnly{r}
}

type readOnly struct{ Reader }

var errReadOnly = fmt.Errorf("%w: this cloud can only look instances up", ErrRefused)

func (readOnly) SwitchOff(context.Context, Ref) error { return errReadOnly }
func (readOnly) SwitchOn(context.Context, Ref) error  { return errReadOnly }
