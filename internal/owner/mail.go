package owner

import (
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
)

// A Letter is a command that another process has mailed to the owner.
type Letter struct {
	ID     string
	Signal signal.Signal // nil if it could not be read
}

// A mailbox is what a tenure knows of its mail.
type mailbox struct {
	reading *Task
	again   bool // mail may have come since that read began

	tickAfter bool // the alarm has gone off, and a tick follows once the mail is read
	needed    bool // the lease cannot be released until the mail is read

	stepped  map[string]bool // a letter stays in the inbox until its commit
	receipts []receipt       // for the next commit
}

type receipt struct {
	id     string
	reject effect.Reject
}

// Notify tells the machine that there may be mail.
func (m *Machine) Notify() {
	if m.state != Owning {
		return
	}
	if box := &m.tenure.mail; box.reading == nil {
		box.reading = m.start(m.newTask(ReadMail))
	} else {
		box.again = true
	}
}

// MailRead takes the outcome of a ReadMail task.
func (m *Machine) MailRead(t *Task, mail []Letter, err error) {
	if !m.current(t) {
		return
	}
	box := &m.tenure.mail
	if err != nil && (box.tickAfter || box.needed) {
		// Mail is looked for again and again, but no other alarm would come.
		if !m.tryAgain(t, err) {
			m.Stop(err)
		}
		return
	}
	m.stepMail(mail)
	box.reading, box.needed = nil, false
	if box.again {
		box.again = false
		m.Notify()
	} else if box.tickAfter {
		box.tickAfter = false
		m.tick()
	}
}

func (m *Machine) stepMail(mail []Letter) {
	box := &m.tenure.mail
	for _, letter := range mail {
		if box.stepped[letter.ID] {
			continue
		}
		if box.stepped == nil {
			box.stepped = map[string]bool{}
		}
		box.stepped[letter.ID] = true
		reject := effect.Reject{Code: effect.Invalid, Message: "the session's owner cannot read the command; it may run an older release"}
		if letter.Signal != nil {
			reject = m.stepCommand(letter.Signal)
		}
		box.receipts = append(box.receipts, receipt{letter.ID, reject})
	}
}

// writeReceipts has the next commit consume the mail that was stepped. A receipt
// tells its sender if this owner will do no work, so that the sender can take over.
func (m *Machine) writeReceipts() {
	tn := m.tenure
	for _, r := range tn.mail.receipts {
		m.Writer.Consume(r.id, journal.Receipt{Reject: r.reject, Unattended: m.Passive || m.draining() || m.stranded() != nil})
	}
	tn.mail.receipts = nil
}
