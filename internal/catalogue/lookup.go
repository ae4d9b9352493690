package catalogue

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var (
	// release matches what vendors add to a name to pin or to follow its releases.
	release = regexp.MustCompile(`([-@]20\d{6}|-20\d\d-\d\d-\d\d|-latest|@default)$`)

	// reseller matches what gateways, clouds and fine-tuning put around a name.
	reseller = regexp.MustCompile(`^.*/|^ft:|^([a-z-]+\.)?(anthropic|openai)\.|(-v\d)?:.*$`)

	// family matches the names that only one vendor gives to its models.
	family = regexp.MustCompile(`^(claude-|gemini-|gpt-[3-9]($|\D)|o\d($|-)|grok-\d|deepseek-v[4-9])`)

	nameParts = regexp.MustCompile(`[a-z]+|\d+`)
)

// Lookup returns what is known of a model, or the zero Model.
//
// For a name that is not in the table it returns the model's nearest kin: one of
// the same version, or else the newest of the family. The kin's prices would be
// a guess, so they are left out. So are the prices of a model under a reseller's
// name, such as "anthropic/claude-sonnet-5.5".
func Lookup(protocol, name string) Model {
	name = strings.TrimPrefix(strings.ToLower(name), "models/")
	if m, ok := find(protocol, name); ok {
		return m
	}
	name = reseller.ReplaceAllString(name, "")
	m, ok := find(protocol, name)
	if !ok && family.MatchString(name) {
		m = nearest(protocol, parse(name))
	}
	m.Rates = nil
	return m
}

// An entry is a model with its name taken apart.
type entry struct {
	*Model
	parsed
}

var entries = sync.OnceValue(func() (all []entry) {
	models := All().Models
	for i := range models {
		all = append(all, entry{&models[i], parse(models[i].Name)})
	}
	return all
})

// A parsed name has its version apart from its words, since vendors move the
// version about: "claude-3-5-haiku" is brand claude, version 3.5 and word haiku.
type parsed struct {
	key     string // the same for each spelling of the name
	brand   string
	version [2]int
	words   []string
}

func keyOf(name string) string {
	return strings.TrimSuffix(strings.ReplaceAll(name, ".", "-"), "-0")
}

func parse(name string) parsed {
	p := parsed{key: keyOf(name)}
	parts := nameParts.FindAllString(name, -1)
	p.brand = parts[0]
	numbers := 0
	for _, part := range parts[1:] {
		n, err := strconv.Atoi(part)
		if err == nil && len(part) <= 2 && numbers < len(p.version) {
			p.version[numbers] = n
			numbers++
			continue
		}
		if p.words = append(p.words, part); numbers > 0 {
			numbers = len(p.version) // later numbers are dates or sizes
		}
	}
	return p
}

func find(protocol, name string) (Model, bool) {
	for _, key := range []string{keyOf(name), keyOf(release.ReplaceAllString(name, ""))} {
		for _, e := range entries() {
			if e.key == key && slices.Contains(e.Protocols, protocol) {
				return *e.Model, true
			}
		}
	}
	return Model{}, false
}

func nearest(protocol string, name parsed) Model {
	var best Model
	var bestScore []int64
	for _, e := range entries() {
		if e.brand != name.brand || !slices.Contains(e.Protocols, protocol) {
			continue
		}
		if score := e.likeness(name); slices.Compare(score, bestScore) > 0 {
			best, bestScore = *e.Model, score
		}
	}
	return best
}

// likeness ranks an entry as a stand-in for a name. The last tie goes to the
// dearest model, because a vendor's flagship is the first to get new rules.
func (e entry) likeness(name parsed) []int64 {
	var sameVersion, shared, price int64
	if e.version == name.version {
		sameVersion = 1
	}
	for _, word := range e.words {
		if slices.Contains(name.words, word) {
			shared++
		}
	}
	for _, rate := range e.Rates {
		price = cmp.Or(price, rate.Prices.Output)
	}
	return []int64{sameVersion, int64(e.version[0]), int64(e.version[1]), shared, -int64(len(e.words)), price}
}
