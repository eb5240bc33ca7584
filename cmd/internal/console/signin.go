package console

import "net/http"

func init() { routes["POST /signout"] = (*visit).signOut }

// signInPage says why a browser is not signed in, if there is more to say than that it is not.
type signInPage struct{ Tone, Note string }

func (v *visit) signedOut() error {
	if v.r.URL.Path == "/" && v.r.Method == http.MethodGet {
		return v.page("signin", "Sign in", signInPage{})
	} else if v.r.Header.Get("Accept") == "text/plain" {
		return refuse(http.StatusForbidden, "You are signed out", "Reload the page to sign in again.")
	}
	return v.render(http.StatusForbidden, "signin", "Sign in", signInPage{})
}

func (v *visit) signIn() error {
	if v.guard.SignIn(v.w, v.r.URL.Query().Get("token")) || v.session.SignedIn {
		return v.seeOther("/")
	}
	return v.render(http.StatusForbidden, "signin", "Sign in", signInPage{"bad", "That link has been used, or is more than two hours old."})
}

// askForLink gives the link to whoever can read the server's output, never to the one who asks.
func (v *visit) askForLink() error {
	if !v.guard.MayAsk() {
		return v.render(http.StatusTooManyRequests, "signin", "Sign in", signInPage{"warn", "A link was printed a moment ago. Use that one."})
	}
	v.Link(v.SignInLink())
	return v.page("signin", "Sign in", signInPage{"good", "A new link is in the output of hoplog serve."})
}

func (v *visit) signOut() error {
	v.guard.SignOut(v.w, v.r)
	return v.seeOther("/")
}
