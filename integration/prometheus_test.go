package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

func TestAlertsAndDashboardAreValid(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", alertsFile)
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml")

	text, err := os.ReadFile(dashboardFile)
	check(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal(text, &dashboard))
	rules, variables := "groups:\n- name: dashboard\n  rules:\n", strings.NewReplacer("$__rate_interval", "1m")
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, variables.Replace(target.Expr))
		}
	}
	expectText(t, rules, "gale_capacity_ratio")
	promtool(t, "", "check", "rules", writeFile(t, filepath.Join(t.TempDir(), "rules.yml"), rules))
}
