// The app's own login, and its page.
package main

import (
	"encoding/json"
	"log"
	"mime"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/alexedwards/scs/v2"
	"github.com/go-chi/httprate"
)

var (
	chatURL  = env("TIDINGS_URL")
	sessions = scs.New()
)

func main() {
	cert, key := os.Getenv("APP_TLS_CERT"), os.Getenv("APP_TLS_KEY")
	sessions.Lifetime = 12 * time.Hour
	sessions.Cookie.SameSite = http.SameSiteStrictMode
	sessions.Cookie.Secure = cert != ""
	limitAttempts := httprate.LimitBy(10, time.Minute, clientAddress)

	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServer(http.Dir("../page")))
	routes.Handle("POST /signup", limitAttempts(signIn(createAccount, http.StatusConflict)))
	routes.Handle("POST /login", limitAttempts(signIn(hasPassword, http.StatusUnauthorized)))
	routes.Handle("POST /logout", route(logout))
	routes.Handle("GET /me", route(me))
	routes.Handle("POST /token", route(token))
	routes.Handle("POST /webhook", route(webhook))

	server := &http.Server{
		Addr:        env("APP_LISTEN"),
		Handler:     addHeaders(http.MaxBytesHandler(sessions.LoadAndSave(routes), 256<<10)),
		ReadTimeout: 30 * time.Second,
	}
	log.Println("Starting on", server.Addr)
	if cert != "" {
		log.Fatal(server.ListenAndServeTLS(cert, key))
	}
	log.Fatal(server.ListenAndServe())
}

func clientAddress(r *http.Request) (string, error) {
	host, _, err := net.SplitHostPort(r.RemoteAddr)
	return httprate.CanonicalizeIP(host), err
}

func addHeaders(next http.Handler) http.Handler {
	policy := "default-src 'self'; connect-src 'self' " + chatURL + "; frame-ancestors 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cache-Control", "private, no-cache")
		next.ServeHTTP(w, r)
	})
}

// signIn starts a session if admit accepts the request's credentials.
func signIn(admit func(credentials) (bool, error), otherwise refusal) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		// Only JSON is accepted, which a form on another site cannot send.
		var c credentials
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		if mediaType != "application/json" || json.NewDecoder(r.Body).Decode(&c) != nil || !c.isValid() {
			return refusal(http.StatusBadRequest)
		}
		if admitted, err := admit(c); err != nil {
			return err
		} else if !admitted {
			return otherwise
		}
		conversation, err := joinLobby(c.User)
		if err != nil {
			return err
		}
		// A session id from before the login may be known to somebody else.
		if err := sessions.RenewToken(r.Context()); err != nil {
			return err
		}
		sessions.Put(r.Context(), "user", c.User)
		sessions.Put(r.Context(), "conversation", conversation)
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
}

func logout(w http.ResponseWriter, r *http.Request) error {
	if err := sessions.Destroy(r.Context()); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func me(w http.ResponseWriter, r *http.Request) error {
	user, conversation := sessions.GetString(r.Context(), "user"), sessions.GetString(r.Context(), "conversation")
	if user == "" {
		return refusal(http.StatusUnauthorized)
	}
	return writeJSON(w, fields{"user": user, "url": chatURL, "conversation": conversation})
}
