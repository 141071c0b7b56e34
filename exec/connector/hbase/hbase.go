// Package hbase has a spout that reads an HBase table whose row keys start with a shard and a time, and a bolt that writes rows.
package hbase

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tsuna/gohbase"

	"github.com/gale/gale/conf"
)

// Table says where a table is. The client has neither TLS nor Kerberos.
type Table struct {
	// ZooKeeper lists the HOST:PORTs of HBase's quorum, and Root is its znode, if that is not /hbase.
	ZooKeeper []string
	Root      string
	// User is the name that is given under HBase's simple authentication.
	User         string
	Name, Family string
}

const (
	mostShards = 256
	// lastSecond leaves room for a key after it.
	lastSecond = math.MaxUint32 - 1
)

// rowKey returns the lowest key of a shard at that many Unix seconds.
func rowKey(shard int, seconds int64) []byte {
	return binary.BigEndian.AppendUint32([]byte{byte(shard)}, uint32(seconds))
}

func (t Table) check(id string, shards int) error {
	switch {
	case len(t.ZooKeeper) == 0:
		return &conf.Problem{Component: id, Key: "zookeeper", Message: "zookeeper must name at least one HOST:PORT"}
	case t.Name == "" || t.Family == "":
		return &conf.Problem{Component: id, Key: "table", Message: "it needs a table and a family"}
	case shards < 1 || shards > mostShards:
		return &conf.Problem{Component: id, Key: "shards", Message: fmt.Sprintf("shards must be from 1 to %d, since a key has one byte for it", mostShards)}
	}
	return nil
}

// connection makes its client anew after an error, so that nothing stale outlives an outage.
type connection struct {
	Table
	current gohbase.Client
}

func (c *connection) client() gohbase.Client {
	if c.current == nil {
		options := []gohbase.Option{gohbase.FlushInterval(time.Millisecond), gohbase.ZookeeperRoot(cmp.Or(c.Root, "/hbase")), gohbase.EffectiveUser(cmp.Or(c.User, "gale"))}
		c.current = gohbase.NewClient(strings.Join(c.ZooKeeper, ","), options...)
	}
	return c.current
}

// failed drops the client.
func (c *connection) failed(err error) error {
	_ = c.Close() // it cannot fail
	return c.describe(err)
}

// describe puts an error in a line. HBase's own come with a Java stack.
func (c *connection) describe(err error) error {
	cause, _, _ := strings.Cut(err.Error(), "\n\t")
	if errors.Is(err, context.DeadlineExceeded) {
		cause = "HBase does not answer, or its ZooKeeper at " + strings.Join(c.ZooKeeper, ",")
	}
	return fmt.Errorf("table %s: %s", c.Name, strings.ReplaceAll(cause, "\n", " "))
}

func (c *connection) Close() error {
	if c.current != nil {
		c.current.Close()
		c.current = nil
	}
	return nil
}
