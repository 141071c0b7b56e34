package builtin

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/window"
)

var (
	byOption   = option{name: "by", kind: texts, doc: "the fields of the key", unset: "all tuples have one key"}
	timeOption = option{name: "time", doc: "`arrival`, or a field with a time, text with a zone, or a Unix time in any unit"}
	lagOption  = option{name: "lag", doc: "how far out of order that field may be, such as `30s`; required with a field", unset: "none"}
)

var statefulTypes = []componentType{
	{
		kind: conf.Bolt, name: "count",
		summary: "Keeps a running total for each key, in managed state, and emits it with each tuple.",
		options: []option{byOption},
		emits:   "the fields of `by`, `count`",
		add: func(d *declaration) (added, error) {
			return configureBolt(d, window.AddCount(d.topology, d.ID, d.Parallelism, d.With.Get("by").Texts())), nil
		},
	},
	{
		kind: conf.Bolt, name: "window",
		summary: "Aggregates each key's tuples by time, count or session. [Windows](windows.md) says when they close.",
		options: []option{
			{name: "size", doc: "a time, such as `10s` or `1d`, or a number of tuples", unset: "`gap` is required"},
			{name: "slide", doc: "how far each window begins after the one before", unset: "the size"},
			{name: "gap", doc: "makes sessions, each of which ends that long after its last tuple", unset: "none"},
			timeOption, lagOption, byOption,
			{name: "fields", kind: named, doc: "name → `count()`, `percentile(x, 99)`, or `count`, `sum`, `min`, `max`, `mean`, `median` or `distinct` of a field"},
		},
		emits: "`start`, `end`, the fields of `by`, those of `fields`; and late inputs on the stream `late`",
		add:   addWindow,
	},
	{
		kind: conf.Bolt, name: "join",
		summary: "Pairs the tuples of two streams that have the same key and fall in the same window.",
		options: []option{
			{name: "key", kind: texts, doc: "the fields that must be equal, which both streams have"},
			{name: "size", doc: "the length of the windows, which tumble"},
			timeOption, lagOption,
			{name: "type", choices: []string{"inner", "left", "right", "outer"}, doc: "whose tuples are kept when they match none", unset: "`inner`"},
			{name: "left", doc: "the id of the component on the left", unset: "that of the first stream"},
		},
		emits: "`start`, `end`, the key, the left's other fields, the right's, with `ID_` before a name that both have; " +
			"and on the stream `late`, the fields that both have",
		add: addJoin,
	},
	{
		kind: conf.Bolt, name: "top",
		summary: "Ranks the results of one window bolt, for each time window. After a sliding window, that is a rolling top N.",
		options: []option{
			{name: "field", doc: "what is ranked, highest first"},
			{name: "n", kind: number, doc: fmt.Sprintf("how many, up to %d", window.MaxTop), unset: "10"},
			{name: "by", kind: texts, doc: "fields for each of whose values there is a ranking", unset: "one ranking"},
		},
		emits: "`rank`, from 1, then the input's fields",
		add: func(d *declaration) (added, error) {
			if len(d.inputFields) > 1 {
				return added{}, window.ErrSeveralInputs
			}
			spec := window.Top{N: 10, Field: d.text("field"), By: d.With.Get("by").Texts()}
			if n := d.With.Get("n"); n.IsSet() {
				spec.N = n.Count()
			}
			c, err := window.AddTop(d.topology, d.ID, d.Parallelism, spec, d.commonFields())
			return boltUnless(err, d, c)
		},
	},
}

// commonFields returns those that every input has.
func (d *declaration) commonFields() (common []string) {
	for i, fields := range d.inputFields {
		if i == 0 {
			common = slices.Clone(fields)
		}
		common = slices.DeleteFunc(common, func(field string) bool { return !slices.Contains(fields, field) })
	}
	return common
}

// length reads an option that is a time with its unit or, where that may be, a number of tuples.
func (d *declaration) length(name string, mayCount bool) (length time.Duration, count int) {
	return d.lengthIn(d.With, name, mayCount)
}

func (d *declaration) lengthIn(settings flux.Value, name string, mayCount bool) (time.Duration, int) {
	value := settings.Get(name)
	text := strings.ToLower(strings.ReplaceAll(value.Text(), " ", ""))
	if n, err := strconv.Atoi(text); text == "" || err == nil && (mayCount || n == 0) {
		return 0, n
	}
	days, inDays := strings.CutSuffix(text, "d")
	if inDays {
		text = days + "h"
	}
	length, err := time.ParseDuration(text)
	if err != nil || length > window.MaxSize || length < 0 {
		value.Errorf("%s %q: the %s %q is not a time with its unit, such as 500ms, 10s, 5m, 2h or 1d, up to ten years", d.Kind, d.ID, name, value.Text())
	} else if inDays {
		length *= 24
	}
	return length, 0
}

func (d *declaration) windowSpec(key string) (spec window.Spec, _ error) {
	spec.Time, spec.By = d.text("time"), d.With.Get(key).Texts()
	spec.Size, spec.Count = d.length("size", true)
	spec.Slide, spec.Every = d.length("slide", true)
	spec.Gap, _ = d.length("gap", false)
	spec.Lag, _ = d.length("lag", false)
	if strings.EqualFold(spec.Time, window.Arrival) {
		spec.Time = window.Arrival
	} else if d.With.Get("lag").IsEmpty() {
		return spec, &conf.Problem{Key: "time", Message: "a time from a field needs a lag: how far out of order it may be, such as 30s, or 0s"}
	}
	return spec, nil
}

func addWindow(d *declaration) (added, error) {
	spec, err := d.windowSpec("by")
	if err != nil {
		return added{}, err
	}
	var fields []window.Field
	for name, call := range d.With.Get("fields").Entries() {
		f, err := window.ParseField(name, call.Text())
		if has := d.commonFields(); err == nil && f.Of != "" && len(d.inputFields) > 0 && !slices.Contains(has, f.Of) {
			err = errors.New(conf.NoSuchField("its input", f.Of, has))
		}
		if err != nil {
			call.Errorf("%s %q: %v", d.Kind, d.ID, err)
		}
		fields = append(fields, f)
	}
	c, err := window.AddFields(d.topology, d.ID, d.Parallelism, spec, fields)
	return d.windowed(c, err)
}

func (d *declaration) windowed(c *window.Bolt, err error) (added, error) {
	if err != nil {
		return added{}, err
	}
	topology.Side(c, window.Late[topology.Tuple](), d.commonFields()...)
	return configureBolt(d, c), nil
}

func addJoin(d *declaration) (added, error) {
	spec, err := d.windowSpec("key")
	if err != nil {
		return added{}, err
	}
	if len(d.Inputs) != 2 || len(d.inputFields) != 2 {
		return added{}, fmt.Errorf("a join takes two streams that have fields, and it has %d", len(d.inputFields))
	}
	var sides [2]window.Side
	for i, in := range d.Inputs {
		sides[i] = window.Side{Component: in.From, Stream: in.Stream, Fields: d.inputFields[i]}
	}
	if left := d.text("left"); left != "" && left != sides[0].Component {
		if sides[0], sides[1] = sides[1], sides[0]; left != sides[0].Component {
			return added{}, &conf.Problem{Key: "left", Message: fmt.Sprintf("no stream comes to it from %q", left)}
		}
	}
	kind := d.choice("type")
	sides[0].Outer, sides[1].Outer = kind == "left" || kind == "outer", kind == "right" || kind == "outer"
	c, err := window.AddJoin(d.topology, d.ID, d.Parallelism, spec, sides[0], sides[1])
	return d.windowed(c, err)
}
