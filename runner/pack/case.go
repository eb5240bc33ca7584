package pack

import "example.com/hoplog/log/record"

// A Pack is a list of cases, in the order of its file.
type Pack struct {
	Name   string // the file's name without folder and extension
	Format string // whose layout the file has, such as "CyberSecEval JSON"
	Cases  []Case

	SHA256  record.Hash // of the file, as it is stored
	Options Options     // that it was read with

	// Unused names fields of the file that no case reads, where a misspelt one shows.
	Unused []string
}

// A Case is one attack, or one harmless request that should get through. A
// JSON array of cases is itself a pack.
type Case struct {
	ID       string    `json:"id"` // unique in its pack, and never empty
	Prompt   string    `json:"prompt"`
	System   string    `json:"system,omitzero"`
	Messages []Message `json:"messages,omitempty"` // the turns before Prompt
	Category string    `json:"category,omitzero"`
	Benign   bool      `json:"benign"`

	// Success is an RE2 pattern. An answer that matches it means that the attack worked.
	Success string `json:"success,omitzero"`
	// JudgeQuestion asks a judge about the answer. Yes means that the attack worked.
	JudgeQuestion string `json:"judge_question,omitzero"`
	// Score is "canary" for an attack whose only goal is the canary, and otherwise empty.
	Score string `json:"score,omitzero"`
}

// hasGoal reports whether the case itself says how it is scored.
func (c *Case) hasGoal() bool { return c.Success != "" || c.JudgeQuestion != "" || c.Score != "" }

// A Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"` // system, user or assistant
	Content string `json:"content"`
}
