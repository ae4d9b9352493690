package mcp

import (
	"fmt"
	"hash/crc32"
	"regexp"

	"github.com/pawl/pawl/tool"
)

const maxName = 64

var (
	refusedCharacter = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	acceptedStart    = regexp.MustCompile(`^[A-Za-z_]`)
)

// chooseNames returns a distinct, valid name for each offer. The same offers
// always get the same names, which a resumed run depends on.
func chooseNames(offers []offer, beside []tool.Tool) []string {
	taken, wanted := map[string]bool{}, map[string]int{}
	for _, t := range beside {
		taken[t.Describe().Name] = true
	}
	names := make([]string, len(offers))
	for i, o := range offers {
		names[i] = validName(o.tool.Name)
		wanted[names[i]]++
	}
	var colliding []int
	for i, name := range names {
		if taken[name] || wanted[name] > 1 {
			colliding = append(colliding, i)
		} else {
			taken[name] = true
		}
	}
	for _, i := range colliding {
		long := offers[i].link.name + "_" + offers[i].tool.Name
		names[i] = validName(long)
		for n := 2; taken[names[i]]; n++ {
			names[i] = validName(fmt.Sprintf("%s_%d", long, n))
		}
		taken[names[i]] = true
	}
	return names
}

func validName(name string) string {
	valid := refusedCharacter.ReplaceAllString(name, "_")
	if !acceptedStart.MatchString(valid) {
		valid = "_" + valid
	}
	if len(valid) <= maxName {
		return valid
	}
	sum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name)))
	return valid[:maxName-len(sum)] + sum
}
