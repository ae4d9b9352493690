// Package toolsearch finds tools by the words of their names and descriptions. The
// same tools and query always give the same answer.
package toolsearch

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/pawl/pawl/snapshot"
)

// nameWeight is how much more a word counts in a name than in a description.
const nameWeight = 3

// An Index is a set of tools, ready to be searched. It never changes.
type Index struct {
	tools  []snapshot.Tool
	byWord map[string]map[int]float64 // the weight of a word in each tool that has it
}

// New returns the index of some tools.
func New(tools []snapshot.Tool) *Index {
	x := &Index{tools: tools, byWord: map[string]map[int]float64{}}
	add := func(i int, text string, weight float64) {
		for _, word := range words(text) {
			if word = stem(word); x.byWord[word] == nil {
				x.byWord[word] = map[int]float64{}
			}
			x.byWord[word][i] = weight
		}
	}
	for i := range tools {
		add(i, tools[i].Description, 1)
		add(i, tools[i].Name, nameWeight)
	}
	return x
}

// Search returns up to limit tools, the best first. Those that the query names
// come before all others, and a query of nothing but names gets no others.
func (x *Index) Search(query string, limit int) (found []snapshot.Tool) {
	var best []int
	onlyNames := true
	for _, term := range strings.FieldsFunc(query, func(r rune) bool { return !inWord(r) && r != '_' && r != '-' }) {
		i := slices.IndexFunc(x.tools, func(t snapshot.Tool) bool { return t.Name == term })
		if i < 0 {
			i = slices.IndexFunc(x.tools, func(t snapshot.Tool) bool { return strings.EqualFold(t.Name, term) })
		}
		if onlyNames = onlyNames && i >= 0; i >= 0 {
			best = append(best, i)
		}
	}
	if !onlyNames {
		best = append(best, x.rank(query)...)
	}
	for _, i := range best {
		if len(found) < limit && !slices.Contains(found, x.tools[i]) {
			found = append(found, x.tools[i])
		}
	}
	return found
}

// rank returns the tools that match at least half as well as the best. A word counts
// for more the fewer tools have it. Of two that are level, the shorter name is first.
func (x *Index) rank(query string) []int {
	scores, seen, top := map[int]float64{}, map[string]bool{}, 0.0
	for _, word := range words(query) {
		if word = stem(word); seen[word] {
			continue
		}
		seen[word] = true
		rarity := math.Log1p(float64(len(x.tools)) / float64(len(x.byWord[word])))
		for i, weight := range x.byWord[word] {
			scores[i] += weight * rarity
			top = max(top, scores[i])
		}
	}
	maps.DeleteFunc(scores, func(_ int, score float64) bool { return score < top/2 })
	return slices.SortedFunc(maps.Keys(scores), func(a, b int) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(len(x.tools[a].Name), len(x.tools[b].Name)), cmp.Compare(a, b))
	})
}

// Topics returns up to limit of the words that most names have, the commonest first.
func Topics(tools []snapshot.Tool, limit int) []string {
	counts := map[string]int{}
	for i := range tools {
		for _, word := range words(tools[i].Name) {
			if len(word) > 1 && unicode.IsLetter(rune(word[0])) {
				counts[word]++
			}
		}
	}
	topics := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	return topics[:min(len(topics), limit)]
}

// words returns the words of a text in lower case. It splits snake_case, camelCase,
// HTTPServer and item2, and takes each Chinese character for a word. A word of mixed
// case is also given whole, so that GitHub matches github.
func words(text string) (all []string) {
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return !inWord(r) }) {
		runes, from := []rune(field), 0
		for i := 1; i < len(runes); i++ {
			if beginsWord(runes, i) {
				all, from = append(all, strings.ToLower(string(runes[from:i]))), i
			}
		}
		all = append(all, strings.ToLower(string(runes[from:])))
		if lower := strings.ToLower(field); from > 0 && lower != field {
			all = append(all, lower)
		}
	}
	return all
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

func beginsWord(runes []rune, i int) bool {
	before, r := runes[i-1], runes[i]
	lowerNext := i+1 < len(runes) && unicode.IsLower(runes[i+1])
	return unicode.IsUpper(r) && (unicode.IsLower(before) || lowerNext) || unicode.IsDigit(r) != unicode.IsDigit(before) ||
		unicode.Is(unicode.Han, r) || unicode.Is(unicode.Han, before)
}

// stem gives the usual forms of an English word one spelling, by taking off one ending
// after another: "queries" and "query" both become "quer".
func stem(word string) string {
	const shortest = 3
	for _, ending := range []string{"s", "ing", "ed", "e", "i", "y", "s", "s"} {
		if rest, ok := strings.CutSuffix(word, ending); ok && len(rest) >= shortest {
			word = rest
		}
	}
	return word
}
