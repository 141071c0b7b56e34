package flux

import (
	"strings"

	"github.com/goccy/go-yaml/token"
)

// joinColons mends a fault of the lexer, which cuts [localhost:9092] at the colon if the list is within braces.
// In YAML a colon with no space after it is a part of the text.
func joinColons(tokens token.Tokens) (joined token.Tokens) {
	var inList []bool
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			inList = append(inList, t.Type == token.SequenceStartType)
		case token.SequenceEndType, token.MappingEndType:
			inList = inList[:max(len(inList)-1, 0)]
		}
		for len(inList) > 0 && inList[len(inList)-1] && i+2 < len(tokens) && tokens[i+1].Type == token.MappingValueType &&
			isPlain(t) && isPlain(tokens[i+2]) && strings.HasPrefix(tokens[i+2].Origin, tokens[i+2].Value) {
			t, i = token.String(t.Value+":"+tokens[i+2].Value, t.Origin+":"+tokens[i+2].Origin, t.Position), i+2
		}
		joined.Add(t)
	}
	return joined
}

func isPlain(t *token.Token) bool { return t.Indicator == token.NotIndicator }
