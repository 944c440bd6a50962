// All that the backend does with Tidings.

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

type fields map[string]any

var (
	secret   = []byte(env("TIDINGS_JWT_SECRET"))
	webhooks = must(standardwebhooks.NewWebhook(env("TIDINGS_WEBHOOK_SECRET")))
	api      = "http://" + env("TIDINGS_ADMIN_LISTEN") + "/v1/api/"
	apiKey   = env("TIDINGS_API_KEY")
	client   = &http.Client{Timeout: 5 * time.Second}
)

func token(w http.ResponseWriter, r *http.Request) error {
	user := sessions.GetString(r.Context(), "user")
	if user == "" {
		return refusal(http.StatusUnauthorized)
	}
	now := time.Now().Unix()
	claims := jwt.MapClaims{"sub": user, "iat": now, "exp": now + 600}
	signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(secret)
	if err != nil {
		return err
	}
	return writeJSON(w, fields{"token": signed})
}

func call(requestType string, body fields) (answer fields, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequest("POST", api+requestType, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+apiKey)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&answer)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s %v", requestType, response.Status, answer)
	}
	return answer, err
}

func joinLobby(user string) (string, error) {
	lobby, err := call("group.create",
		fields{"external_id": "lobby", "members": []string{}, "managed": true, "history": "all"})
	if err != nil {
		return "", err
	}
	_, err = call("member.add", fields{"conversation": lobby["conversation"], "users": []string{user}})
	return fmt.Sprint(lobby["conversation"]), err
}

func webhook(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil || webhooks.Verify(body, r.Header) != nil {
		return refusal(http.StatusUnauthorized)
	}
	var event struct {
		Type string
		Data fields
	}
	if err := json.Unmarshal(body, &event); err != nil {
		return err
	}
	if event.Type == "message.unread" {
		fmt.Println(event.Data["user"], "has", event.Data["unread"], "unread")
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
