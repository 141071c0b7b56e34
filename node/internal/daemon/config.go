package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gale/gale/conf"
)

// DefaultBind is where a node listens unless told otherwise.
const DefaultBind = "127.0.0.1:7700"

// Config is a node's settings.
type Config struct {
	DataDir             string
	Bind, Advertise     string
	Join                []string
	Labels              map[string]string
	FirstPort, LastPort int
	StopWorkers         bool
	Capacity            conf.Resources
	// Token is the text of the cluster's token, if one was given.
	Token string
}

// DefaultConfig returns the settings of a node that is given none.
func DefaultConfig() Config {
	return Config{DataDir: DefaultDataDir(), Bind: DefaultBind, Labels: map[string]string{}, FirstPort: 7701, LastPort: 7799, Capacity: machineCapacity()}
}

// DefaultDataDir is in the user's home, so that commands find it from any folder.
func DefaultDataDir() string {
	home, err := os.UserHomeDir()
	if err != nil { // a service
		return "/var/lib/gale"
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "gale", "node")
}

// Setting is one flag, variable and key of the config file.
type Setting struct {
	Name, Usage string
	// Many is set if it may be given several times, and Switch if it is true or false.
	Many, Switch bool
	Set          func(c *Config, value string) error
}

// Settings lists every setting.
func Settings() []Setting {
	return []Setting{
		{Name: "data-dir", Usage: "the node's own `FOLDER` (default: " + DefaultDataDir() + ")", Set: (*Config).setDataDir},
		{Name: "bind", Usage: "`HOST:PORT` to listen on, by TCP and UDP (default: " + DefaultBind + ")", Set: (*Config).setBind},
		{Name: "advertise", Usage: "`HOST:PORT` at which other nodes reach this one (default: that of --bind)", Set: (*Config).setAdvertise},
		{Name: "join", Usage: "`HOST:PORT,…` of nodes to join; needs GALE_TOKEN", Many: true, Set: (*Config).addJoin},
		{Name: "label", Usage: "`KEY=VALUE` by which topologies can choose this node", Many: true, Set: (*Config).addLabel},
		{Name: "worker-ports", Usage: "range `A-B` of UDP ports for workers (default: 7701-7799)", Set: (*Config).setPorts},
		{Name: "cores", Usage: "the `NUMBER` of cores that topologies may reserve (default: the machine's or container's)", Set: (*Config).setCores},
		{Name: "memory", Usage: "the `SIZE` of memory that topologies may reserve (default: the machine's or container's)", Set: (*Config).setMemory},
		{Name: "stop-workers", Usage: "drain and stop this node's workers on SIGTERM, rather than leave them running", Switch: true, Set: (*Config).setStopWorkers},
	}
}

func (c *Config) setDataDir(value string) error {
	if c.DataDir = value; value == "" {
		return errors.New("it must name a folder")
	}
	return nil
}

func (c *Config) setBind(value string) error {
	c.Bind = value
	_, err := hostOf(value)
	return err
}

func (c *Config) setAdvertise(value string) error {
	c.Advertise = value
	return checkReachable(value)
}

func (c *Config) addJoin(value string) error {
	for address := range strings.SplitSeq(value, ",") {
		address = strings.TrimSpace(address)
		if err := checkReachable(address); err != nil {
			return err
		}
		c.Join = append(c.Join, address)
	}
	return nil
}

func (c *Config) addLabel(value string) error {
	key, text, ok := strings.Cut(value, "=")
	if key = strings.TrimSpace(key); !ok || key == "" {
		return fmt.Errorf("%q must be KEY=VALUE", value)
	}
	c.Labels[key] = strings.TrimSpace(text)
	return nil
}

func (c *Config) setPorts(value string) error {
	first, last, _ := strings.Cut(value, "-")
	if c.FirstPort, c.LastPort = port(first), port(last); c.FirstPort == 0 || c.LastPort < c.FirstPort {
		return fmt.Errorf("%q must be a range of ports from 1 to 65535, such as 7701-7799", value)
	}
	return nil
}

func (c *Config) setStopWorkers(value string) (err error) {
	if c.StopWorkers, err = strconv.ParseBool(value); err != nil {
		return fmt.Errorf("%q must be true or false", value)
	}
	return nil
}

// port returns 0 for anything but a port.
func port(text string) int {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return 0
	}
	return int(n)
}

func hostOf(address string) (string, error) {
	host, number, err := net.SplitHostPort(address)
	if err != nil || port(number) == 0 || strings.ContainsAny(host, "/ ") {
		return "", fmt.Errorf("%q must be HOST:PORT, such as 10.0.0.1:7700", address)
	}
	return host, nil
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func checkReachable(address string) error {
	host, err := hostOf(address)
	if err == nil && isWildcard(host) {
		return fmt.Errorf("%q must name one machine", address)
	}
	return err
}

// advertised returns the address for other nodes. It guesses only when the machine has just one.
func (c *Config) advertised() (string, error) {
	host, number, err := net.SplitHostPort(c.Bind)
	if err != nil || c.Advertise != "" || !isWildcard(host) {
		return cmp.Or(c.Advertise, c.Bind), err
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return "", err
	}
	var own []string
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() && network.IP.To4() != nil {
			own = append(own, net.JoinHostPort(network.IP.String(), number))
		}
	}
	if len(own) != 1 {
		return "", fmt.Errorf("--bind %s does not say where other nodes reach this one; pass --advertise HOST:PORT (this machine has: %s)",
			c.Bind, cmp.Or(strings.Join(own, ", "), "only loopback"))
	}
	return own[0], nil
}

// checkJoin refuses a node that other machines could never answer.
func (c *Config) checkJoin(advertise string) error {
	for _, address := range c.Join {
		if host, _, _ := net.SplitHostPort(address); IsLoopback(advertise) && net.ParseIP(host).IsGlobalUnicast() {
			return fmt.Errorf("a node at %s cannot join %s, which could not reach it: pass --bind with this machine's address", advertise, address)
		}
	}
	return nil
}

// localAddress is where clients on this machine reach the node.
func (c *Config) localAddress() string {
	if host, number, _ := net.SplitHostPort(c.Bind); isWildcard(host) {
		return net.JoinHostPort("127.0.0.1", number)
	}
	return c.Bind
}

// IsLoopback reports whether only this machine can reach HOST:PORT.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
