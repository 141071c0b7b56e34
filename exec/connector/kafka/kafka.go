// Package kafka has a spout that reads Kafka topics, and a bolt that writes to one.
package kafka

import (
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/secure"
)

// Connection says how to reach a Kafka cluster.
type Connection struct {
	// Brokers are some of its HOST:PORTs.
	Brokers []string
	TLS     secure.TLS
	// SASL is plain, scram-sha-256 or scram-sha-512, for User and Password.
	SASL, User, Password string
}

func (c Connection) mechanism() sasl.Mechanism {
	switch auth := (scram.Auth{User: c.User, Pass: c.Password}); c.SASL {
	case "plain":
		return plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()
	case "scram-sha-256":
		return auth.AsSha256Mechanism()
	case "scram-sha-512":
		return auth.AsSha512Mechanism()
	}
	return nil
}

func (c Connection) check(id string) error {
	if len(c.Brokers) == 0 {
		return &conf.Problem{Component: id, Key: "brokers", Message: "brokers must name at least one"}
	}
	for _, broker := range c.Brokers {
		if _, _, err := net.SplitHostPort(broker); err != nil {
			return &conf.Problem{Component: id, Key: "brokers", Message: "brokers must be a list of HOST:PORT, such as [a:9092, b:9092]"}
		}
	}
	if c.SASL+c.User+c.Password != "" && (c.mechanism() == nil || c.User == "" || c.Password == "") {
		return &conf.Problem{Component: id, Key: "sasl", Message: "signing in needs a user, a password, and sasl: plain, scram-sha-256 or scram-sha-512"}
	}
	return nil
}

func (c Connection) client(options ...kgo.Opt) (*kgo.Client, error) {
	config, err := c.TLS.Config()
	if err != nil {
		return nil, err
	}
	options = append(options, kgo.SeedBrokers(c.Brokers...), kgo.ClientID("gale"), kgo.DialTLSConfig(config),
		kgo.MetadataMinAge(time.Second), kgo.RequestRetries(2), kgo.DisableClientMetrics())
	if mechanism := c.mechanism(); mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	return kgo.NewClient(options...)
}
