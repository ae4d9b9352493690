package main

import "testing"

func TestTerminalAnswersAServer(t *testing.T) {
	u := newUser(t)
	shop, payments := u.shop(false)
	p, press := u.onTerminal("run", u.script(`{"calls": [{"name": "pay"}]}`, sayDone), shop, "--approve=auto", "--session=s", "Go")
	press("Answer yes or no.", "perhaps\n")
	press("That answer does not fit", "yes\n")
	p.exits(0)
	contains(t, u.json(0, "show", "s")("turns", 2, "blocks"), "accept")
	equal(t, "payments", payments.Load(), 1)
}
