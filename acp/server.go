package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/tool/mcp"
)

// The codes of errors.
const (
	codeNotFound       = -32002
	codeInvalidRequest = -32600
	codeInvalidParams  = -32602
	codeInternal       = -32603
)

// folderKey is the session's metadata that has the editor's working folder.
const folderKey = "acp.cwd"

// A server answers one editor's requests.
type server struct {
	unsupported
	open func(context.Context, Project) (Setup, error)
	conn *sdk.AgentSideConnection

	serving sync.RWMutex // read-locked while a session is opened or closed
	closed  bool

	mu       sync.Mutex
	sessions map[sdk.SessionId]*session
	locks    map[sdk.SessionId]*sync.Mutex // each is held while its session is opened or closed
}

func invalidf(format string, args ...any) error {
	return sdk.NewRequestError(codeInvalidParams, fmt.Sprintf(format, args...), nil)
}

// forEditor puts an error's words in the message, which is what editors show.
func forEditor(err error) error {
	if _, worded := errors.AsType[*sdk.RequestError](err); worded || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	code := codeInternal
	if errors.Is(err, pawl.ErrNotFound) {
		code = codeNotFound
	} else if errors.Is(err, effect.Invalid) {
		code = codeInvalidParams
	}
	return sdk.NewRequestError(code, err.Error(), nil)
}

func (*server) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "pawl", Version: "1"},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:         true,
			PromptCapabilities:  sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			McpCapabilities:     sdk.McpCapabilities{Http: true, Sse: true},
			SessionCapabilities: sdk.SessionCapabilities{Close: &sdk.SessionCloseCapabilities{}},
		},
	}, nil
}

func (s *server) NewSession(ctx context.Context, r sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	id, modes, err := s.attach(ctx, "", r.Cwd, r.McpServers)
	return sdk.NewSessionResponse{SessionId: id, Modes: modes}, forEditor(err)
}

func (s *server) LoadSession(ctx context.Context, r sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	if r.SessionId == "" {
		return sdk.LoadSessionResponse{}, invalidf("sessionId is empty")
	}
	_, modes, err := s.attach(ctx, r.SessionId, r.Cwd, r.McpServers)
	return sdk.LoadSessionResponse{Modes: modes}, forEditor(err)
}

// lock waits until nobody else is opening or closing a session. Other sessions do not hold it
// up, since their MCP servers may be slow to start.
func (s *server) lock(id sdk.SessionId) (unlock func()) {
	s.serving.RLock()
	if id == "" { // a new session is nobody else's
		return s.serving.RUnlock
	}
	s.mu.Lock()
	mu := cmp.Or(s.locks[id], new(sync.Mutex))
	s.locks[id] = mu
	s.mu.Unlock()
	mu.Lock()
	return func() {
		mu.Unlock()
		s.serving.RUnlock()
	}
}

// attach opens the session with an id, or with none a new one, and replays its history.
func (s *server) attach(ctx context.Context, id sdk.SessionId, dir string, servers []sdk.McpServer) (sdk.SessionId, *sdk.SessionModeState, error) {
	project, err := projectOf(dir, servers)
	if err != nil {
		return "", nil, err
	}
	defer s.lock(id)()
	setup, err := s.setUp(ctx, id, project)
	if err != nil {
		return "", nil, err
	}
	handle := setup.Agent.Session(string(id))
	if id == "" { // it is stored at once, because the editor may load it before its first prompt
		handle = setup.Agent.NewSession()
		err = handle.SetMetadata(ctx, map[string]string{folderKey: dir})
	}
	opened := newSession(context.WithoutCancel(ctx), s.conn, handle, project, setup)
	var modes *sdk.SessionModeState
	if err == nil {
		modes, err = opened.replay(ctx)
	}
	if err != nil {
		opened.close()
		return "", nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[opened.id] = opened
	opened.follow(ctx.Done()) // the SDK ends a request's context once it has sent the response
	return opened.id, modes, nil
}

// setUp keeps the agent of a session that is loaded again as it was, since its tools may be running.
func (s *server) setUp(ctx context.Context, id sdk.SessionId, project Project) (Setup, error) {
	if s.closed {
		return Setup{}, context.Canceled
	}
	if was := s.remove(id); was != nil && reflect.DeepEqual(was.project, project) {
		was.detach()
		return was.setup, nil
	} else if was != nil {
		was.close()
	}
	return s.open(ctx, project)
}

func projectOf(dir string, servers []sdk.McpServer) (Project, error) {
	p := Project{Dir: dir, MCP: map[string]mcp.Server{}}
	if !filepath.IsAbs(dir) {
		return p, invalidf("cwd must be an absolute path, and is %.200q", dir)
	}
	remote := func(url string, headers []sdk.HttpHeader, sse bool) mcp.Server {
		server := mcp.Server{URL: url, SSE: sse, Headers: map[string]string{}}
		for _, h := range headers {
			server.Headers[h.Name] = h.Value
		}
		return server
	}
	for _, s := range servers {
		switch {
		case s.Stdio != nil:
			env := map[string]string{}
			for _, v := range s.Stdio.Env {
				env[v.Name] = v.Value
			}
			p.MCP[s.Stdio.Name] = mcp.Server{Command: s.Stdio.Command, Args: s.Stdio.Args, Env: env, Dir: dir}
		case s.Http != nil:
			p.MCP[s.Http.Name] = remote(s.Http.Url, s.Http.Headers, false)
		case s.Sse != nil:
			p.MCP[s.Sse.Name] = remote(s.Sse.Url, s.Sse.Headers, true)
		default:
			return p, invalidf("an MCP server must be of type stdio, http or sse")
		}
	}
	return p, nil
}

func (s *server) find(id sdk.SessionId) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.sessions[id]; found != nil {
		return found, nil
	}
	return nil, sdk.NewRequestError(codeNotFound, fmt.Sprintf("session %.140q is not open; load it first", id), nil)
}

func (s *server) remove(id sdk.SessionId) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.sessions, id)
	return s.sessions[id]
}

func (s *server) Prompt(ctx context.Context, r sdk.PromptRequest) (response sdk.PromptResponse, err error) {
	found, err := s.find(r.SessionId)
	if err == nil {
		response.StopReason, err = found.prompt(ctx, r.Prompt)
	}
	return response, forEditor(err)
}

func (s *server) Cancel(_ context.Context, r sdk.CancelNotification) error {
	found, err := s.find(r.SessionId)
	if err == nil {
		err = found.cancel()
	}
	return err
}

func (s *server) SetSessionMode(ctx context.Context, r sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	found, err := s.find(r.SessionId)
	if err == nil {
		err = found.setMode(ctx, r.ModeId)
	}
	return sdk.SetSessionModeResponse{}, forEditor(err)
}

// CloseSession cancels first, as the protocol requires.
func (s *server) CloseSession(ctx context.Context, r sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	defer s.lock(r.SessionId)()
	err := s.Cancel(ctx, sdk.CancelNotification{SessionId: r.SessionId})
	if found := s.remove(r.SessionId); found != nil {
		found.close()
	}
	return sdk.CloseSessionResponse{}, forEditor(err)
}

func (s *server) closeAll() {
	s.serving.Lock()
	defer s.serving.Unlock()
	s.closed = true
	var closing sync.WaitGroup
	for _, found := range s.sessions { // only a holder of serving changes the map
		closing.Go(found.close)
	}
	closing.Wait()
}
