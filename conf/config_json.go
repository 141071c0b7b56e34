package conf

import (
	"bytes"
	"encoding/json"
)

// UnmarshalJSON keeps numbers as json.Number, so that no integer passes through a float.
func (c *Config) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(c))
}
