package parse

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

// Combined returns the format of Apache's and nginx's "combined" access logs. It also reads the "common"
// format, which ends before the referrer, and ignores anything that a server adds after the agent.
func Combined() Format { return &combined{} }

// combined remembers the last time that it read in full, because neighbouring lines mostly share its hour.
type combined struct {
	stamp string
	hour  time.Time
	// others reads the times of a server that is set to write them another way, if they have a zone.
	others instant.Parser
}

// A stamp has its minutes and seconds in [minutesAt, zoneAt).
const (
	stampLayout       = "02/Jan/2006:15:04:05 -0700"
	minutesAt, zoneAt = len("02/Jan/2006:15:"), len("02/Jan/2006:15:04:05")
)

func (*combined) Fields() []string {
	return []string{"client", "user", "time", "method", "path", "protocol", "status", "bytes", "referrer", "agent"}
}

func (c *combined) types() conf.Types {
	types := conf.Types{"time": conf.TimeType, "status": conf.IntType, "bytes": conf.IntType}
	for _, field := range c.Fields() {
		types[field] = cmp.Or(types[field], conf.TextType)
	}
	return types
}

func (c *combined) Parse(line string, row *tuple.Row) error {
	if err := c.parse(line, row); err != nil {
		return fmt.Errorf("not a combined log line: %w", err)
	}
	return nil
}

func (c *combined) parse(line string, row *tuple.Row) error {
	who, rest, ok := strings.Cut(strings.TrimSpace(line), " [")
	if !ok {
		return errors.New("it has no [time]")
	}
	client, user, err := visitorOf(who)
	if err != nil {
		return err
	}
	stamp, rest, ok := strings.Cut(rest, "]")
	if !ok {
		return errors.New("it is cut off in the time")
	}
	at, err := c.timeOf(stamp)
	if err != nil {
		return fmt.Errorf("the time %.40q is not like %s", stamp, stampLayout)
	}
	request, rest, err := cutQuoted(rest, "request")
	if err != nil {
		return err
	}
	row.Text(client).Text(user).Time(at)
	addRequest(row, request)
	if rest, err = addNumber(row, rest, "status"); err != nil {
		return err
	}
	if rest, err = addNumber(row, rest, "size"); err != nil {
		return err
	}
	if rest == "" {
		row.Nil().Nil()
		return nil
	}
	referrer, rest, err := cutQuoted(rest, "referrer")
	if err != nil {
		return err
	}
	agent, rest, err := cutQuoted(rest, "agent")
	if err != nil {
		return err
	}
	if rest != "" && rest[0] != ' ' && rest[0] != '\t' {
		return errors.New("text follows the agent's closing quote with no space, as when two lines run together")
	}
	row.Text(referrer).Text(agent)
	return nil
}

func (c *combined) timeOf(stamp string) (time.Time, error) {
	past, usual := pastHour(stamp)
	if usual && c.stamp != "" && stamp[:minutesAt] == c.stamp[:minutesAt] && stamp[zoneAt:] == c.stamp[zoneAt:] {
		return c.hour.Add(past), nil
	}
	at, err := time.ParseInLocation(stampLayout, stamp, time.UTC)
	if err != nil {
		return c.others.Parse(stamp)
	} else if usual {
		c.stamp, c.hour = stamp, at.Add(-past)
	}
	return at, nil
}

// pastHour reads the minutes and seconds of a stamp that has them where stampLayout does.
func pastHour(stamp string) (_ time.Duration, ok bool) {
	if len(stamp) != len(stampLayout) {
		return 0, false
	}
	s := stamp[minutesAt:zoneAt]
	tensOfMinutes, minutes, tensOfSeconds, seconds := s[0]-'0', s[1]-'0', s[3]-'0', s[4]-'0'
	return time.Duration(10*tensOfMinutes+minutes)*time.Minute + time.Duration(10*tensOfSeconds+seconds)*time.Second,
		tensOfMinutes < 6 && minutes < 10 && s[2] == ':' && tensOfSeconds < 6 && seconds < 10
}

// addRequest adds method, path and protocol. Servers also log what was not HTTP at all, such as "-" or
// a TLS greeting. That is still a request with a status, so all of it goes in path.
func addRequest(row *tuple.Row, request string) {
	method, target, ok := strings.Cut(request, " ")
	if !ok || method == "" || strings.Contains(method, `\`) {
		row.Nil().Text(request).Nil()
	} else if space := strings.LastIndexByte(target, ' '); space >= 0 && strings.Contains(target[space:], "/") {
		row.Text(method).Text(target[:space]).Text(target[space+1:])
	} else {
		row.Text(method).Text(target).Nil()
	}
}

func addNumber(row *tuple.Row, text, what string) (rest string, err error) {
	text = withoutSpaces(text)
	var short int64
	for i := 0; i < len(text) && i < 18; i++ {
		if digit := text[i] - '0'; digit <= 9 {
			short = 10*short + int64(digit)
		} else if text[i] == ' ' {
			row.Int(short)
			return text[i+1:], nil
		} else {
			break
		}
	}
	word, rest, _ := strings.Cut(text, " ")
	switch word {
	case "":
		return "", fmt.Errorf("it is cut off before the %s", what)
	case "-":
		row.Nil()
		return rest, nil
	}
	n, err := strconv.ParseUint(word, 10, 63)
	if err != nil {
		return "", fmt.Errorf("the %s %.40q is not a whole number", what, word)
	}
	row.Int(int64(n))
	return rest, nil
}

// withoutSpaces is strings.TrimLeft, small enough to be inlined.
func withoutSpaces(text string) string {
	for text != "" && text[0] == ' ' {
		text = text[1:]
	}
	return text
}

// cutQuoted returns what lies between the next two quotes, with the server's backslash escapes left in.
func cutQuoted(text, what string) (quoted, rest string, err error) {
	if text = withoutSpaces(text); text == "" {
		return "", "", fmt.Errorf("it is cut off before the %s", what)
	} else if text[0] != '"' {
		return "", "", fmt.Errorf("the %s is not in quotes", what)
	}
	end := closingQuote(text)
	if end < 0 {
		return "", "", fmt.Errorf("it is cut off in the %s, which has no closing quote", what)
	}
	return text[1:end], text[end+1:], nil
}
