package builtin

import (
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/kafka"
)

func kafkaOptions(own ...option) []option {
	return slices.Concat([]option{{name: "brokers", kind: texts, doc: "some of the cluster's `HOST:PORT`s"}}, own, []option{
		{name: "sasl", choices: []string{"plain", "scram-sha-256", "scram-sha-512"}, doc: "how to sign in", unset: "none"},
		{name: "user", doc: "for `sasl`", unset: "none"},
		{name: "password", doc: "for `sasl`", unset: "none"},
		{name: "tls", kind: boolean, doc: "use TLS", unset: "on if one of the next three is given"},
	}, tlsOptions)
}

var kafkaTypes = []componentType{
	{
		kind: conf.Spout, name: "kafka",
		summary: "Reads the committed records of Kafka topics.",
		options: kafkaOptions(
			option{name: "topics", kind: texts, doc: "their names"},
			option{name: "start", doc: "`earliest`, `latest` or an RFC 3339 time, where there is no position or offset", unset: "`earliest`"},
			option{name: "end", doc: "`latest` or an RFC 3339 time, before which each partition ends", unset: "it never ends"},
			groupOption, commitOption,
		),
		emits: "`value`, `key`, `topic`, `partition`, `offset`, `time`, `headers`",
		add: func(d *declaration) (_ added, err error) {
			options := kafka.SpoutOptions{Connection: d.kafka(), Topics: d.With.Get("topics").Texts(), Group: d.text("group"), Commit: d.optionalBool("commit")}
			if options.Latest, options.Since, err = d.kafkaPoint("start", "earliest", "latest"); err != nil {
				return added{}, err
			}
			if options.UntilLatest, options.Until, err = d.kafkaPoint("end", "latest"); err != nil {
				return added{}, err
			}
			c, err := kafka.AddSpout(d.topology, d.ID, d.Parallelism, options)
			return spoutUnless(err, d, c)
		},
	},
	{
		kind: conf.Bolt, name: "kafka",
		summary: "Writes a record for each tuple, exactly once for readers of committed records.",
		options: kafkaOptions(slices.Concat([]option{
			{name: "topic", doc: "it must exist"},
			{name: "key", kind: fieldName, doc: "the field that chooses the partition, as Java's client would", unset: "none"},
			{name: "value", kind: fieldName, doc: "the field to write", unset: "the whole tuple"},
			{name: "format", choices: []string{"json", "avro", "protobuf"}, doc: "how to write it. `json` leaves a `value` of text or bytes as it is", unset: "`json`"},
		}, schemaOptions, []option{
			{name: "subject", doc: "the schema's subject in the registry", unset: "`TOPIC-value`"},
			{name: "changes", kind: boolean, doc: "with `key` and whole tuples as JSON: write every [revision](revisions.md), marked, and no tombstones", unset: "`false`"},
			{name: "transactions", kind: boolean, doc: "`false` does not use Kafka's transactions, and writes at least once", unset: "`true`"},
			{name: "marks", doc: "the topic in which the bolt records its progress, and the prefix of its transactional ids", unset: "`gale-marks`"},
		})...),
		add: func(d *declaration) (_ added, err error) {
			options := kafka.BoltOptions{Connection: d.kafka(), Topic: d.text("topic"), Key: d.text("key"), Value: d.text("value"),
				Changes: d.With.Get("changes").Bool(), Marks: d.text("marks")}
			if transactions := d.optionalBool("transactions"); transactions != nil {
				options.NoTransactions = !*transactions
			}
			if options.Format, err = d.kafkaFormat(); err != nil {
				return added{}, err
			}
			c, err := kafka.AddBolt(d.topology, d.ID, d.Parallelism, options)
			return boltUnless(err, d, c)
		},
	},
}

// kafkaPoint reads an option that is unset, one of some words, or a time.
func (d *declaration) kafkaPoint(name string, words ...string) (latest bool, at time.Time, err error) {
	text := strings.ToLower(d.text(name))
	if text == "" || slices.Contains(words, text) {
		return text == "latest", at, nil
	}
	if at, err = time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err != nil {
		err = &conf.Problem{Key: name, Message: name + " must be " + strings.Join(words, ", ") + ", or a time with its zone, such as 2026-03-31T14:30:00Z"}
	}
	return false, at, err
}

func (d *declaration) kafka() kafka.Connection {
	return kafka.Connection{Brokers: d.addresses("brokers"), TLS: d.tls(), SASL: d.choice("sasl"), User: d.text("user"), Password: d.text("password")}
}

// addresses also takes a list as Java's settings write it, with commas.
func (d *declaration) addresses(name string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(d.With.Get(name).Texts(), " "), ",", " "))
}
