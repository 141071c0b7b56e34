package parse

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
)

// visitorOf reads what stands before an access log's time: a client, an identity and a user. Behind a proxy the client is a list of addresses,
// of which the first is the visitor's. Apache's vhost_combined has the server's name before it.
func visitorOf(text string) (client, user string, _ error) {
	client, rest, _ := strings.Cut(text, " ")
	next, user, ok := strings.Cut(rest, " ")
	if !ok {
		return "", "", errors.New("it needs a client, an identity and a user before its [time]")
	}
	if next == "-" && strings.IndexByte(client, ',') < 0 && strings.IndexByte(client, '"') < 0 && !strings.HasPrefix(user, "- ") {
		return client, user, nil
	}
	words := strings.Fields(text)
	isServer := hasPort(words[0]) && words[1] != "-" || !isAddress(words[0]) && isAddress(words[1])
	if isServer && len(words) > 3 && !strings.HasSuffix(words[0], ",") {
		words = words[1:]
	}
	client, _, _ = strings.Cut(strings.Trim(words[0], `"`), ",")
	for len(words) > 3 && (strings.HasSuffix(words[0], ",") || isAddress(words[1]) || words[1] == "(-)" || words[1] == "-" && words[2] == "-") {
		words = words[1:]
	}
	if len(words) < 3 || len(words) > 3 && words[1] != "-" {
		return "", "", errors.New("it has more than a client, an identity and a user before its [time]")
	}
	return client, strings.Join(words[2:], " "), nil
}

// isAddress reports whether a word is, or starts a list of, IP addresses.
func isAddress(word string) bool {
	word, _, _ = strings.Cut(strings.Trim(word, `"()`), ",")
	_, bare := netip.ParseAddr(word)
	_, withPort := netip.ParseAddrPort(word)
	return bare == nil || withPort == nil
}

func hasPort(word string) bool {
	_, port, _ := strings.Cut(word, ":")
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}
