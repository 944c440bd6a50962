// Handlers that return their errors.

package main

import (
	"encoding/json"
	"errors"
	"log"
	"net/http"
)

type route func(http.ResponseWriter, *http.Request) error

// A refusal is an error that is answered with its HTTP status, and is not logged.
type refusal int

func (r refusal) Error() string { return http.StatusText(int(r)) }

func (handle route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := handle(w, r); err != nil {
		status := refusal(http.StatusInternalServerError)
		if !errors.As(err, &status) {
			log.Println(err)
		}
		http.Error(w, status.Error(), int(status))
	}
}

func writeJSON(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(value)
}
