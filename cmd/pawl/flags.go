package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// A choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value *T
	words []string
}

func choiceVar[T ~string](cmd *cobra.Command, value *T, name, usage string, choices ...T) {
	c := choice[T]{value: value}
	for _, word := range choices {
		c.words = append(c.words, string(word))
	}
	*value = choices[0]
	cmd.Flags().Var(c, name, usage+": "+strings.Join(c.words, ", "))
	complete(cmd, name, c.words...)
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return "word" }

func (c choice[T]) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
	}
	*c.value = T(word)
	return nil
}

// A count is a flag that takes a whole number with a lower bound.
type count struct {
	value *int
	least int
}

func countVar(cmd *cobra.Command, value *int, name string, initial, least int, usage string) {
	*value = initial
	cmd.Flags().Var(count{value, least}, name, usage)
}

func (c count) String() string { return strconv.Itoa(*c.value) }
func (c count) Type() string   { return "N" }

func (c count) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < c.least {
		return fmt.Errorf("use a whole number, %d or more", c.least)
	}
	*c.value = n
	return nil
}

// An amount is a flag that takes dollars, and holds billionths of one.
type amount int64

func (a *amount) String() string { return strconv.FormatFloat(float64(*a)/1e9, 'f', -1, 64) }
func (a *amount) Type() string   { return "AMOUNT" }

func (a *amount) Set(text string) error {
	dollars, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(text), "$"), 64)
	if inRange := dollars >= 1e-9 && dollars <= 1e6; err != nil || !inRange {
		return errors.New("use a number of US dollars above 0 and up to a million, such as 0.50")
	}
	*a = amount(math.Round(dollars * 1e9))
	return nil
}

// complete has the shell offer words for a flag.
func complete(cmd *cobra.Command, flag string, words ...string) {
	directive := cobra.ShellCompDirectiveNoFileComp
	if strings.HasSuffix(words[0], ":") {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, directive)) // it fails only for an unknown flag
}
