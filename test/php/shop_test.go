package php_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/model/modeltest"
	"github.com/runctl/runctl/internal/testwait"
)

// A shop is a chatSite with the assistant of assistant/shop.php, a page for it, and a model on loopback.
type shop struct {
	*chatSite
	model *modeltest.Provider
	page  string
	// staff is logged in as the administrator.
	staff browser
	// start starts the server, which then outlasts the step that calls it.
	start func()
}

func newShop(t *testing.T, network bool) *shop {
	t.Helper()
	s := &shop{chatSite: newChatSiteWith(t, network, "assistant/shop.php")}
	s.model = s.connectModel(t)
	s.page = s.addPage(t, "[runctl_chat]")
	s.php(t, `wp_create_user('ann', 'password', 'ann@site.test');`)
	s.start = func() { s.serve(t, slices.Concat(wakingServer, []string{"--model-origin", s.model.Origin})...) }
	s.start()
	s.staff = s.logInBrowser(t)
	return s
}

// connectModel gives the site a provider on loopback. On a WordPress that has an AI Client,
// that is a copy of its OpenAI plugin, changed only in the API's address.
func (s *webSite) connectModel(t *testing.T) *modeltest.Provider {
	t.Helper()
	model, core := modeltest.New(t), wordPressCore(t)
	s.configure(t, fmt.Sprintf(`define('TEST_MODEL_URL', '%s/v1');`, model.Origin))
	run(t, nil, "install", "-d", s.path("wp-content/mu-plugins"))
	run(t, nil, "cp", "-R", "assistant/provider.php", "assistant/stand-in", s.path("wp-content/mu-plugins"))
	if hasAIClient(t) {
		run(t, nil, "cp", "-R", filepath.Join(core, "wp-content/plugins/ai-provider-for-openai/src"), s.path("wp-content/openai"))
		run(t, nil, "sed", "-i", "s|'https://api.openai.com/v1'|TEST_MODEL_URL|", s.path("wp-content/openai/Provider/OpenAiProvider.php"))
	}
	return model
}

func hasAIClient(t *testing.T) bool {
	t.Helper()
	_, err := os.Stat(filepath.Join(wordPressCore(t), "wp-includes/ai-client.php"))
	return err == nil
}

// addPage publishes a page, and returns its URL.
func (s *chatSite) addPage(t *testing.T, content string) string {
	t.Helper()
	page := fmt.Sprintf(`['post_type' => 'page', 'post_status' => 'publish', 'post_title' => 'Help', 'post_content' => '%s']`, content)
	return s.home + "/?page_id=" + s.php(t, `kses_remove_filters(); echo wp_insert_post(`+page+`);`)
}

// visit opens the chat in a browser of its own, logged in if user is not empty.
func (s *shop) visit(t *testing.T, user string) chatPage {
	t.Helper()
	p := chatPage{browser: s.staff.another(t), url: s.page}
	if user != "" {
		p.logIn(t, s.webSite, user)
	}
	p.load(t)
	return p
}

// noted returns what the site has noted under a name, as JSON values with spaces between them.
func (s *shop) noted(name string) string {
	text, _ := os.ReadFile(s.path("flags/" + name)) // there is no file before the first note
	return strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", " ")
}

func (s *shop) wantNoted(t *testing.T, name, want string) {
	t.Helper()
	if got := s.noted(name); got != want {
		t.Errorf("the site's %s are %q, want %q", name, got, want)
	}
}

func (s *shop) clearNotes(names ...string) {
	for _, name := range names {
		os.Remove(s.path("flags/" + name))
	}
}

// lastPrompt returns the conversation in the model's latest request, a line for each item.
func (s *shop) lastPrompt(t *testing.T) string {
	t.Helper()
	var body struct {
		Input []struct {
			Type, Role, Output string
			CallID             string `json:"call_id"`
			Content            []struct{ Text string }
		}
	}
	requests := s.model.Requests()
	if err := json.Unmarshal([]byte(requests[len(requests)-1].Body), &body); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, item := range body.Input {
		switch item.Type {
		case "function_call":
			lines = append(lines, "call "+item.CallID)
		case "function_call_output":
			lines = append(lines, item.CallID+": "+item.Output)
		default:
			lines = append(lines, item.Role+": "+item.Content[0].Text)
		}
	}
	return strings.Join(lines, "\n")
}

func (s *shop) wantPrompt(t *testing.T, lines ...string) {
	t.Helper()
	if got, want := s.lastPrompt(t), strings.Join(lines, "\n"); got != want {
		t.Errorf("the model was sent:\n%s\nwant:\n%s", got, want)
	}
}

// tool is the model's call of one of the shop's abilities.
func tool(id, ability, input string) modeltest.ToolCall {
	return modeltest.ToolCall{ID: id, Name: "wpab__shop__" + ability, Arguments: input}
}

func uses(tools ...modeltest.ToolCall) modeltest.Reply { return modeltest.Reply{Tools: tools} }

// newChat makes a session, for tests that need no page.
func (s *shop) newChat(t *testing.T, owner string) chat {
	t.Helper()
	c := chat{site: s.chatSite, owner: owner}
	c.id = call[map[string]any](t, c, http.MethodPost, "/v1/sessions", "{}")["session_id"].(string)
	return c
}

// ask sends a message, waits until its run has the status, and returns that run.
func (c chat) ask(t *testing.T, message, status string) runView {
	t.Helper()
	before := c.latestRun(t).ID
	call[any](t, c, http.MethodPost, "/v1/sessions/"+c.id+"/messages", fmt.Sprintf(`{"message":%q,"without_run":true}`, message))
	testwait.UntilWithin(t, patience, "a worker to take the message", func() bool { return c.latestRun(t).ID != before })
	return c.await(t, status)
}

func (c chat) wantAnswer(t *testing.T, message, want string) {
	t.Helper()
	if got := c.written(t, c.ask(t, message, "completed")); got != want {
		t.Errorf("the answer is %q, want %q", got, want)
	}
}

// staffSees reloads Tools > runctl until it has the texts.
func (s *shop) staffSees(t *testing.T, texts ...string) {
	t.Helper()
	testwait.Poll(patience/2, func() bool {
		s.staff.open(t, s.home+adminPage)
		return strings.Contains(s.staff.text(".wrap"), texts[0])
	})
	for _, text := range texts {
		wantText(t, s.staff.text(".wrap"), text)
	}
}

// health returns the assistant's result in Site Health.
func (s *shop) health(t *testing.T) string {
	t.Helper()
	return s.php(t, `$result = apply_filters('site_status_tests', [])['direct']['runctl-assistant']['test']();
		echo "$result[status]: ", html_entity_decode($result['description']);`)
}
