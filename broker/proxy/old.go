package proxy

import "example.com/hoplog/broker/model"

// A Model is for callers that have yet to move to Config.Models.
type Model struct{ upstreams []*model.Upstream }

// NewModel is for callers that have yet to move.
func NewModel(baseURL, openAIKey, anthropicKey string) (*Model, error) {
	upstreams, err := model.Keys{"OPENAI_API_KEY": openAIKey, "ANTHROPIC_API_KEY": anthropicKey}.Upstreams([]string{baseURL})
	return &Model{upstreams}, err
}

// URL returns the base URL.
func (m *Model) URL() string { return m.upstreams[0].URL }
