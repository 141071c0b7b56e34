package relation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Table is a state spout on the right of a join. Rows makes each of its records, which have the columns Fields, into rows that begin with the key.
type Table struct {
	Spout  string
	Fields []*Column
	Rows   Calc
}

// AddLookup adds a join with a table that each task has in memory. A row meets the table as it is when the row comes.
func AddLookup(s Stage, j Join, table Table) *Bolt {
	return topology.AddBolt(s.Topology, s.ID, s.Parallelism, func() *lookup {
		return &lookup{pairing: newPairing(&s, &j), spout: table.Spout, records: newScan(&Stage{In: table.Fields, Then: table.Rows}),
			key: tuple.NewKey(s.Key, s.Key).Matching(true), byKey: map[string]map[string][]string{}, keysOf: map[string][]string{},
			decoded: map[string][][]datum.Datum{}}
	}).Outputs(s.Then.Fields...).Stateless().PassesRevisions()
}

type lookup struct {
	*pairing
	spout   string
	relay   *topology.Relay
	records *scan
	key     *tuple.Key
	// byKey has encoded rows by key and record, and keysOf the keys of each record.
	byKey  map[string]map[string][]string
	keysOf map[string][]string
	// decoded has those of the keys that have been looked up since they last changed.
	decoded map[string][][]datum.Datum
}

func (l *lookup) Open(task *topology.Task) error {
	l.relay = task.Relay()
	return topology.Follow[topology.Tuple](task, l.spout, l)
}

func (l *lookup) Add(id string, record topology.Tuple) {
	l.Remove(id)
	l.records.read(record.Encoded())
	rows, err := l.records.run()
	if err != nil {
		l.relay.NoteError(fmt.Errorf("%w, in the record with %s", err, l.records))
	}
	for i := range rows {
		encoded, _ := rows[i].Encoded() // only Row.Any can fail
		key := string([]byte(l.key.Of(string(encoded))))
		if delete(l.decoded, key); l.byKey[key] == nil {
			l.byKey[key] = map[string][]string{}
		}
		l.byKey[key][id], l.keysOf[id] = append(l.byKey[key][id], string(encoded)), append(l.keysOf[id], key)
	}
}

func (l *lookup) Remove(id string) {
	for _, key := range l.keysOf[id] {
		delete(l.decoded, key)
		if delete(l.byKey[key], id); len(l.byKey[key]) == 0 {
			delete(l.byKey, key)
		}
	}
	delete(l.keysOf, id)
}

func (l *lookup) partnersOf(key string) [][]datum.Datum {
	partners, known := l.decoded[key]
	if known || l.byKey[key] == nil {
		return partners
	}
	for _, row := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(l.byKey[key]))...))) { // revisions pair rows by their order
		partners = append(partners, make([]datum.Datum, len(l.Right)))
		decode(partners[len(partners)-1], row)
	}
	l.decoded[strings.Clone(key)] = partners
	return partners
}

func (l *lookup) Process(in topology.Tuple, out *out) error {
	decode(l.sides[0], in.Encoded())
	partners := l.partnersOf(l.key.Of(in.Encoded()))
	matched := false
	l.results, l.size = l.results[:0], 0
	err := datum.Try(func() {
		for _, partner := range partners {
			if copy(l.sides[1], partner); holds(l.on, l.row) {
				if matched = true; l.Mark == nil {
					l.first()
				}
			}
		}
		if l.alone(0, matched); l.Mark != nil || l.Outer[0] && !matched {
			l.first()
		}
	})
	if err == nil {
		emitAll(l.results, out)
	}
	return topology.Reject(err)
}
