// Accounts, each a file with the hash of its password. Your app has a database for this.

package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/alexedwards/argon2id"
)

const accountsFolder = "../accounts"

var (
	validUser     = regexp.MustCompile(`^[a-z0-9]{1,32}$`)
	validPassword = regexp.MustCompile(`(?s)^.{8,128}$`)
	hashing       = &argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}
)

type credentials struct{ User, Password string }

// A name becomes a file's name, so check this before anything else.
func (c credentials) isValid() bool {
	return validUser.MatchString(c.User) && validPassword.MatchString(c.Password)
}

// createAccount returns false if the name is taken.
func createAccount(c credentials) (bool, error) {
	hash, err := argon2id.CreateHash(c.Password, hashing)
	if err != nil {
		return false, err
	}
	if err := os.MkdirAll(accountsFolder, 0o700); err != nil {
		return false, err
	}
	file, err := os.OpenFile(filepath.Join(accountsFolder, c.User), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	_, err = file.WriteString(hash)
	return true, errors.Join(err, file.Close())
}

func hasPassword(c credentials) (bool, error) {
	hash, err := os.ReadFile(filepath.Join(accountsFolder, c.User))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return argon2id.ComparePasswordAndHash(c.Password, string(hash))
}
