package conf

import "regexp"

var functionPattern = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,63}$`)

// requests checks a function's name, and the bolts that its requests reach.
func (v *componentCheck) requests() {
	t, c := v.topology, v.component
	switch {
	case c.Function != "" && !functionPattern.MatchString(c.Function):
		v.report(Problem{Key: "function"}, "function name %q must be 1 to 64 letters, digits, -, _ or ., and start with a letter or digit", c.Function)
	case c.Function != "" && t.first(func(o *Component) bool { return o.Function == c.Function }) != c:
		v.report(Problem{Key: "function"}, "another spout serves the function %q", c.Function)
	case c.Completes && t.functionFeeding(c) == nil:
		v.report(Problem{}, "it waits for requests to complete, but no function feeds it")
	case c.EventTime != nil && t.functionFeeding(c) != nil:
		v.report(Problem{}, "it runs on event time, so the requests of %q cannot pass through it", t.functionFeeding(c).ID)
	}
}
