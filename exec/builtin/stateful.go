package builtin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple/instant"
	"github.com/gale/gale/exec/window"
)

var (
	byOption     = option{name: "by", kind: texts, doc: "the fields of the key", unset: "all tuples have one key"}
	timeOption   = option{name: "time", doc: "`arrival`, or a field with a time, text with a zone, or a Unix time in any unit"}
	lagOption    = option{name: "lag", doc: "how far out of order that field may be, such as `30s`; required with a field", unset: "none"}
	idleOption   = option{name: "idle", doc: "how long a [quiet partition](windows.md#event-time) holds event time back, or `never`", unset: "`5s`, plus the delays that the partition has shown. An outer join or an `absent` step waits for every input"}
	exactOption  = option{name: "exact", kind: boolean, doc: "keep the tuples, so that `distinct` and percentiles stay exact [however many there are](windows.md#aggregates)", unset: "`false`"}
	fieldsOption = option{name: "fields", kind: named, doc: "name → `count()`, `percentile(x, 99)`, or `count`, `sum`, `min`, `max`, `mean`, `median`, `distinct`, `first` or `last` of a field; each may end in `where` and an expression"}
)

var statefulTypes = []componentType{
	{
		kind: conf.Bolt, name: "count",
		summary: "Keeps a running total for each key, in managed state, and emits it with each tuple.",
		options: []option{byOption, {name: "expiry", doc: "how long after its last tuple a key's total is forgotten, such as `30d`", unset: "never"}},
		emits:   "the fields of `by`, `count`",
		add: func(d *declaration) (added, error) {
			return configureBolt(d, window.AddExpiringCount(d.topology, d.ID, d.Parallelism, d.With.Get("by").Texts(), d.duration("expiry"))), nil
		},
	},
	{
		kind: conf.Bolt, name: "window",
		summary: "Aggregates each key's tuples by time, count or session. [Windows](windows.md) says when they close.",
		options: []option{
			{name: "size", doc: "a time, such as `10s`, `1d`, `1w` or `1mo`, or a number of tuples", unset: "`gap` is required"},
			{name: "slide", doc: "how far each window begins after the one before", unset: "the size"},
			{name: "gap", doc: "makes sessions, each of which ends that long after its last tuple", unset: "none"},
			{name: "timezone", doc: "the zone whose days, weeks and months the windows follow, such as `Europe/Paris`", unset: "UTC"},
			timeOption, lagOption, idleOption,
			{name: "early", doc: "how often to emit a window that is still open, as a row that later ones [revise](revisions.md)", unset: "never"},
			byOption, fieldsOption, exactOption,
		},
		emits: "`start`, `end`, the fields of `by`, those of `fields`; and late inputs on the stream `late`",
		add:   addWindow,
	},
	{
		kind: conf.Bolt, name: "aggregate",
		summary: "Keeps one row of totals for each key, with no window, and [revises](revisions.md) it as tuples come.",
		options: []option{byOption, fieldsOption, exactOption, {name: "expiry", doc: "how long after its last tuple a key's totals are forgotten, so that its next tuple begins a new row", unset: "never"}},
		emits:   "the fields of `by`, those of `fields`",
		add: func(d *declaration) (added, error) {
			c, err := window.AddAggregate(d.topology, d.ID, d.Parallelism, window.Totals{By: d.With.Get("by").Texts(), Fields: d.aggregates(), Expiry: d.duration("expiry"),
				Exact: d.With.Get("exact").Bool()})
			return boltUnless(err, d, c)
		},
	},
	{
		kind: conf.Bolt, name: "join",
		summary: "Pairs the tuples of two streams that have the same key, and fall in the same window or near each other.",
		options: []option{
			{name: "key", kind: texts, doc: "the fields that must be equal, which both streams have"},
			{name: "size", doc: "the length of the windows, which tumble", unset: "`within` is required"},
			{name: "within", kind: texts, doc: "how far the right's time may be after the left's, ends included, such as `[0s, 15m]` or `[-1m, 1m]`", unset: "none"},
			timeOption, lagOption, idleOption,
			{name: "type", choices: []string{"inner", "left", "right", "outer"}, doc: "which side's tuples are kept when they have no match", unset: "`inner`"},
			{name: "left", doc: "the id of the component on the left", unset: "that of the first stream"},
		},
		emits: "`start` and `end` unless it has `within`, the key, the left's other fields, the right's, with `ID_` before a name that both have; " +
			"and on the stream `late`, the fields that both have",
		add: addJoin,
	},
	{
		kind: conf.Bolt, name: "top",
		summary: "Ranks the results of one window bolt, for each time window. After a sliding window, that is a rolling top N.",
		options: []option{
			{name: "field", doc: "what is ranked, highest first"},
			{name: "n", kind: number, doc: fmt.Sprintf("how many, up to %d", window.MaxTop), unset: "10"},
			{name: "by", kind: texts, doc: "rank separately for each value of these fields", unset: "one ranking"},
			{name: "ties", kind: boolean, doc: "give equal values one rank, and emit all whose rank is within `n`", unset: "`false`"},
		},
		emits: "`rank`, from 1, then the input's fields",
		add: func(d *declaration) (added, error) {
			if len(d.inputFields) > 1 {
				return added{}, window.ErrSeveralInputs
			}
			spec := window.Top{N: 10, Field: d.text("field"), By: d.With.Get("by").Texts(), Ties: d.With.Get("ties").Bool()}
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

func (d *declaration) idle() time.Duration {
	if strings.EqualFold(d.text("idle"), "never") {
		return topology.NeverIdle
	} else if d.text("idle") != "" {
		return max(d.duration("idle"), time.Nanosecond)
	}
	return 0
}

// clock returns a spec with only a key and a time.
func (d *declaration) clock(key string) (spec window.Spec, _ error) {
	spec.Time, spec.By, spec.Lag = d.text("time"), d.With.Get(key).Texts(), d.duration("lag")
	if spec.Idle = d.idle(); spec.Time == "" || strings.EqualFold(spec.Time, window.Arrival) {
		spec.Time = window.Arrival
	} else if d.With.Get("lag").IsEmpty() {
		return spec, &conf.Problem{Key: "time", Message: "a time from a field needs a lag: how far out of order it may be, such as 30s, or 0s"}
	}
	return spec, nil
}

func (d *declaration) windowSpec(key string) (spec window.Spec, err error) {
	if spec, err = d.clock(key); err != nil {
		return spec, err
	}
	size, slide := d.length(d.With, "size"), d.length(d.With, "slide")
	spec.Size, spec.Months, spec.Count = size.time, size.months, size.tuples
	spec.Slide, spec.SlideMonths, spec.Every = slide.time, slide.months, slide.tuples
	spec.Gap, spec.FromMonday = d.duration("gap"), size.inWeeks || slide.inWeeks
	if zone := d.text("timezone"); zone != "" {
		spec.Zone, err = instant.LoadZone(zone)
	}
	return spec, blame("timezone", err)
}

// checkAggregate reports the error of reading one, or that its field is missing.
func (d *declaration) checkAggregate(field string, at flux.Value, err error) {
	if has := d.commonFields(); err == nil && field != "" && len(d.inputFields) > 0 && !slices.Contains(has, field) {
		err = errors.New(conf.NoSuchField("its input", field, has))
	}
	if err != nil {
		at.Errorf("%s %q: %v", d.Kind, d.ID, err)
	}
}

func addWindow(d *declaration) (added, error) {
	spec, err := d.windowSpec("by")
	if err != nil {
		return added{}, err
	}
	spec.Early, spec.Exact = d.duration("early"), d.With.Get("exact").Bool()
	return d.windowed(window.AddFields(d.topology, d.ID, d.Parallelism, spec, d.aggregates()))
}

func (d *declaration) aggregates() (fields []window.Field) {
	for name, call := range d.With.Get("fields").Entries() {
		f, err := d.aggregate(name, call.Text(), call)
		d.checkAggregate(f.Of, call, err)
		fields = append(fields, f)
	}
	return fields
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
	within := d.With.Get("within")
	if within.IsSet() == d.With.Get("size").IsSet() {
		return added{}, &conf.Problem{Key: "within", Message: "a join needs either a size, for windows, or within"}
	} else if !within.IsSet() {
		return d.windowed(window.AddJoin(d.topology, d.ID, d.Parallelism, spec, sides[0], sides[1]))
	}
	interval := window.Interval{Key: spec.By, Time: spec.Time, Lag: spec.Lag, Idle: spec.Idle}
	if interval.From, interval.To, err = readInterval(within.Texts()); err != nil {
		return added{}, blame("within", err)
	}
	return d.windowed(window.AddIntervalJoin(d.topology, d.ID, d.Parallelism, interval, sides[0], sides[1]))
}
