// Package jsonvalue compares JSON texts by what they mean. Spacing, escapes, the order of
// members and the spelling of numbers do not count, and no digit of a number is lost.
package jsonvalue

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Equal reports whether two texts are the same, or are JSON with the same value.
func Equal(a, b string) bool { return a == b || Canonical(a) == Canonical(b) }

// Canonical returns the one text that stands for all those with the same value. A text
// that is not JSON is returned as it is.
func Canonical(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return text
	}
	var sorted strings.Builder
	encoder := json.NewEncoder(&sorted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(withCanonicalNumbers(value)) // it was JSON
	return strings.TrimSpace(sorted.String())
}

func withCanonicalNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		return json.Number(canonicalNumber(string(v)))
	case []any:
		for i := range v {
			v[i] = withCanonicalNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withCanonicalNumbers(v[key])
		}
	}
	return value
}

// maxZeros bounds the zeros that are written out in place of an exponent.
const maxZeros = 20

// canonicalNumber works on the digits, so that it costs no more than the number's length.
func canonicalNumber(number string) string {
	mantissa, power, hasPower := strings.Cut(strings.ToLower(number), "e")
	parsed, err := strconv.ParseInt(power, 10, 30)
	if hasPower && err != nil {
		return number // no program means anything by such an exponent
	}
	sign := ""
	if mantissa[0] == '-' {
		sign, mantissa = "-", mantissa[1:]
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	exponent := int(parsed) - len(fraction) + len(padded) - len(digits)
	switch point := len(digits) + exponent; {
	case digits == "":
		return "0"
	case exponent > maxZeros || point < -maxZeros:
		return sign + digits + "e" + strconv.Itoa(exponent)
	case exponent >= 0:
		return sign + digits + strings.Repeat("0", exponent)
	case point > 0:
		return sign + digits[:point] + "." + digits[point:]
	default:
		return sign + "0." + strings.Repeat("0", -point) + digits
	}
}
