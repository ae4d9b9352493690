package agui

import "slices"

// outcomeType is the type of the activity that tells a detached call's outcome.
const outcomeType = "pawl.outcome"

// maxFileBytes bounds the files in a snapshot, before base64. The reference client refuses
// an event of more than 10 MiB.
const maxFileBytes = 6 << 20

// A thread is a session's live branch as messages.
type thread []*message

// find returns the message with an id, or nil. It is quick for a recent one.
func (t *thread) find(id string) *message {
	for _, m := range slices.Backward(*t) {
		if m.ID == id {
			return m
		}
	}
	return nil
}

func (t *thread) add(m *message) *message {
	*t = append(*t, m)
	return m
}

func (t *thread) calls() map[string]*toolCall {
	calls := map[string]*toolCall{}
	for _, m := range *t {
		for i := range m.ToolCalls {
			calls[m.ToolCalls[i].ID] = &m.ToolCalls[i]
		}
	}
	return calls
}

// corrections returns the snapshots that turn the messages which a client has into the
// thread's. There are none if it has those already.
func (t *thread) corrections(client []*message) []object {
	var own, had, blanks []*message
	for _, m := range client {
		switch {
		case m.Role == "system" || m.Role == "developer":
			own = append(own, &message{ID: m.ID, Role: m.Role, Content: content{text: m.Content.text}})
		case m.Role == reasoning && len(m.Content.text) == 0, m.Role == activity:
		case m.Role == reasoning:
			blanks = append(blanks, &message{ID: m.ID, Role: reasoning})
			fallthrough
		default:
			had = append(had, m)
		}
	}
	// A client does not post its activities. It has had those that a reply of its follows.
	shared, same, unsure := 0, true, false
	for _, m := range *t {
		if m.Role != activity {
			if len(had) == 0 || had[0].ID != m.ID {
				break
			}
			same, had = same && m.says(had[0]), had[1:]
		}
		shared, unsure = shared+1, m.Role == activity || unsure && m.Role != assistant
	}
	if same && !unsure && len(had) == 0 && shared == len(*t) {
		return nil
	}
	// A snapshot without reasoning leaves the client's alone, so that can only be emptied.
	if slices.ContainsFunc(*t, func(m *message) bool { return m.Role == reasoning }) {
		blanks = nil
	}
	all := snapshotOf(slices.Concat(own, *t, blanks))
	// A client keeps the messages that it has in their order, and puts new ones after them.
	if len(had) > 0 && shared < len(*t) {
		return []object{snapshotOf(slices.Concat(own, (*t)[:shared])), all}
	}
	return []object{all}
}

// snapshotOf leaves out the oldest files, if there is no room for all.
func snapshotOf(messages []*message) object {
	shown, room := make([]message, len(messages)), maxFileBytes
	for i, m := range slices.Backward(messages) {
		shown[i] = *m
		for _, file := range m.Content.files {
			room -= len(file.Data)
		}
		if room < 0 && len(m.Content.files) > 0 {
			shown[i].Content.files, shown[i].Metadata = nil, metadata{"omittedFiles": len(m.Content.files)}
		}
	}
	scope := object{"authoritativeActivityTypes": []string{outcomeType}}
	return object{"type": "MESSAGES_SNAPSHOT", "messages": shown, "metadata": object{"@ag-ui/client": scope}}
}
