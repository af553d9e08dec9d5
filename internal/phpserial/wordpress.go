package phpserial

import "strings"

// IsSerialized reports whether WordPress's is_serialized takes data for a
// serialized value. That is a look at both ends, not a check that it decodes.
func IsSerialized(data string) bool {
	data = Trim(data)
	if data == "N;" {
		return true
	}
	if len(data) < 4 || data[1] != ':' {
		return false
	}
	last, body := data[len(data)-1], data[2:]
	if last != ';' && last != '}' {
		return false
	}
	switch data[0] {
	case 's', 'a', 'O', 'E':
		if data[0] == 's' && data[len(data)-2] != '"' {
			return false
		}
		rest := strings.TrimLeft(body, "0123456789")
		return rest != body && rest[0] == ':'
	case 'b', 'i', 'd':
		return strings.TrimLeft(body, "0123456789.E+-") == ";"
	}
	return false
}

// MaybeUnmarshal reads an option or meta value as WordPress's
// maybe_unserialize does. Text that looks serialized is trimmed and decoded,
// with an error where WordPress gives false. Other text is returned unchanged.
func MaybeUnmarshal(data string) (Value, error) {
	if !IsSerialized(data) {
		return data, nil
	}
	return Unmarshal(Trim(data))
}
