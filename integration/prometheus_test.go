package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	alertsFile    = "../scripts/monitoring/alerts.yml"
	dashboardFile = "../scripts/monitoring/grafana.json"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.Command(newServer(t).debian("usr/bin/promtool"), args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

// expectPrometheus checks a cluster that has run the known input.
func expectPrometheus(t *testing.T, c *cluster) {
	metrics := c.nodes[1].awaitPage("/metrics", c.token, "gale_worker_cpu_cores", "gale_tasks", `gale_acked_total{component="numbers",kind="spout",topology="watched"} 200`+"\n",
		`gale_transferred_total{component="slow",kind="bolt",stream="default",topology="watched"} 392`+"\n",
		`gale_user_total{component="check",name="seen",topology="watched"} 200`+"\n", "process_resident_memory_bytes")
	promtool(t, metrics, "check", "metrics")

	// These need transactions or event time.
	ofOtherTopologies := []string{"gale_commit_seconds", "gale_rollbacks_total", "gale_state_bytes", "gale_watermark_timestamp_seconds"}
	for _, path := range []string{alertsFile, dashboardFile} {
		text, err := os.ReadFile(path)
		check(t, err)
		for _, name := range regexp.MustCompile(`gale_\w+`).FindAllString(string(text), -1) {
			if !regexp.MustCompile(`(?m)^`+name+`[{ ]`).MatchString(metrics) && !slices.Contains(ofOtherTopologies, name) {
				t.Errorf("%s uses %s, which a node does not give", path, name)
			}
		}
	}
}

func TestAlertsAreValid(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", alertsFile)
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml")

}

func dashboardQueries(t *testing.T) (queries []string) {
	text, err := os.ReadFile(dashboardFile)
	check(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal(text, &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$__rate_interval", "1m", "$topology", "exact").Replace(target.Expr))
		}
	}
	return queries
}

// expectDashboard has a real Prometheus scrape a cluster that runs the exact topology, as docs/observing.md says.
func expectDashboard(t *testing.T, c *cluster) {
	s, n := newServer(t), c.nodes[0]
	writeFile(t, s.path("gale.token"), n.gale("token", "--role", "metrics").ok())
	writeFile(t, s.path("gale.pem"), n.gale("token", "--ca").ok())
	config := writeFile(t, s.path("prometheus.yml"), fmt.Sprintf(`scrape_configs: [{job_name: gale, scheme: https, tls_config: {ca_file: gale.pem}, scrape_interval: 1s,
  authorization: {credentials_file: gale.token}, static_configs: [{targets: ["%s", "%s"]}]}]`, n.address, c.nodes[1].address))
	s.command, s.ready = []string{s.debian("usr/bin/prometheus"), "--config.file", config, "--web.listen-address", s.address(), "--storage.tsdb.path", s.path("data")}, s.listens
	s.start()
	// These show only trouble, the acker's trees, or a lag that this spout cannot tell.
	mayBeEmpty := regexp.MustCompile(`gale_lag_|gale_complete_|state!="running"`)
	for _, query := range dashboardQueries(t) {
		eventually(t, func() error {
			response, err := http.PostForm("http://"+s.address()+"/api/v1/query", url.Values{"query": {query}})
			if err != nil {
				return err
			}
			defer response.Body.Close()
			var answer struct {
				Status, Error string
				Data          struct{ Result []any }
			}
			if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Status != "success" || len(answer.Data.Result) == 0 && !mayBeEmpty.MatchString(query) {
				return fmt.Errorf("%s gives %+v: %w", query, answer, err)
			}
			return nil
		})
	}
}

func TestEachQueryOfTheDashboardHasAnAnswer(t *testing.T) {
	t.Parallel()
	expectDashboard(t, startExact(t).cluster)
}
