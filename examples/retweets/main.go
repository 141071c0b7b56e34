// Retweets counts the retweets of whichever tweets browsers are watching. A browser's subscription travels up to the
// counting bolt and the spout as a record, and the counts come down to that browser alone.
//
//	gale run examples/retweets
//	open http://127.0.0.1:8080/?tweet=1&tweet=2
//
// Across machines, give `-c listen=` an address of the node that runs "browsers" which the others can reach.
package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/gale/gale/exec/topology"
)

type (
	// watch is one browser's interest in one tweet. ReplyTo is a URL that only that browser's counts are sent to.
	watch   struct{ Tweet, ReplyTo string }
	retweet struct{ Tweet string }
	update  struct {
		Tweet   string `json:"tweet"`
		Count   int    `json:"count"`
		ReplyTo string `json:"-"`
	}
)

// firehose stands for a feed that must be told which tweets to track.
type firehose struct {
	topology.Unreliable
	tracked *topology.View[retweet]
	due     time.Time
}

func (f *firehose) Open(task *topology.Task) (err error) {
	f.tracked, err = topology.Watch[retweet](task, "browsers")
	return err
}

func (f *firehose) Next(_ context.Context, out *topology.SpoutOut[retweet]) error {
	if time.Now().Before(f.due) {
		return nil
	}
	f.due = time.Now().Add(200 * time.Millisecond)
	for _, tweet := range f.tracked.All() {
		if rand.N(2) == 0 {
			out.EmitUntracked(tweet)
		}
	}
	return nil
}

// counter counts a tweet for as long as anyone watches it.
type counter struct {
	watchers *topology.Index[string, watch]
	counts   map[string]int
}

func (c *counter) Open(task *topology.Task) error {
	view, err := topology.Watch[watch](task, "browsers")
	if err != nil {
		return err
	}
	c.counts, c.watchers = map[string]int{}, topology.IndexBy(view, func(w watch) string { return w.Tweet })
	view.OnChange(func(_ string, old, _ *watch) {
		if old != nil && c.watchers.Count(old.Tweet) == 0 {
			delete(c.counts, old.Tweet)
		}
	})
	return nil
}

func (c *counter) Process(in retweet, out *topology.Out[update]) error {
	if c.watchers.Count(in.Tweet) > 0 {
		c.counts[strings.Clone(in.Tweet)]++
	}
	for _, w := range c.watchers.Get(in.Tweet) {
		out.Emit(update{in.Tweet, c.counts[in.Tweet], w.ReplyTo})
	}
	return nil
}

var client = &http.Client{Timeout: 2 * time.Second}

// push need not try again: the next count makes up for a lost one.
func push(in update, _ *topology.Out[topology.None]) error {
	body, _ := json.Marshal(in) // plain data always encodes
	response, err := client.Post(in.ReplyTo, "application/json", strings.NewReader(string(body)))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func main() {
	t := topology.New("retweets")
	watches := topology.AddStateSpout(t, "browsers", 1, newBrowsers)
	retweets := topology.AddSpout(t, "firehose", 1, func() *firehose { return new(firehose) }).Subscribes(watches.All()).Stateless()
	counts := topology.AddBolt(t, "count", 3, func() *counter { return new(counter) }, retweets.Fields("tweet")).Subscribes(watches.Fields("tweet"))
	topology.AddFunc(t, "push", 2, push, counts.Fields("replyto"))
	topology.Main(t)
}
