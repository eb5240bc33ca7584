package console

import "net/http"

// signInPage says why a browser is not signed in, if there is more to say than that it is not.
type signInPage struct{ Tone, Note string }

func (req *request) signedOut() error {
	if req.r.URL.Path == "/" && req.r.Method == http.MethodGet {
		return req.page("signin", "Sign in", signInPage{})
	} else if req.r.Header.Get("Accept") == "text/plain" {
		return refuse(http.StatusForbidden, "You are signed out", "Reload the page to sign in again.")
	}
	return req.render(http.StatusForbidden, "signin", "Sign in", signInPage{})
}

func (req *request) signIn() error {
	if session, ok := req.guard.SignIn(req.w, req.r); ok {
		// After a click on another site's page, a redirect would not carry the strict cookie. A refresh does.
		req.session = session
		req.w.Header().Set("Refresh", "0; url=/")
		return req.page("signin", "Signed in", signInPage{})
	}
	if req.session.SignedIn {
		return req.seeOther("/")
	}
	return req.render(http.StatusForbidden, "signin", "Sign in", signInPage{"bad", "That link has been used, or is more than two hours old."})
}

// askForLink gives the link to whoever can read the server's output, never to the one who asks.
func (req *request) askForLink() error {
	if !req.guard.MayAsk() {
		return req.render(http.StatusTooManyRequests, "signin", "Sign in", signInPage{"warn", "A link was printed a moment ago. Use that one."})
	}
	req.Link(req.SignInLink())
	return req.page("signin", "Sign in", signInPage{"good", "A new link is in the output of hoplog serve."})
}

func (req *request) signOut() error {
	req.guard.SignOut(req.w, req.r)
	return req.seeOther("/")
}
