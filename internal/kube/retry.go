package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// patientTries, over about a minute, outlast the restart of an API server.
	patientTries = 18
	// briefTries, over three seconds, are for a 500, which is often for good: a
	// dead webhook gives one.
	briefTries = 6
	// loginTries are for a 401, which makes a credential plugin fetch new credentials.
	loginTries  = 3
	longestWait = time.Minute
)

// ErrUnavailable marks the failure of a request that the API server did not
// serve in all its tries. Other requests would fare no better.
var ErrUnavailable = errors.New("the API server is not available")

// withheld is the error of a guard, for a write that was not sent.
type withheld struct{ error }

func (w withheld) Unwrap() error { return w.error }

// repeated is the last error of a request that was sent more than once.
type repeated struct{ error }

func (r repeated) Unwrap() error { return r.error }

// NeverLanded reports whether a write that failed is certain to have had no effect. After
// a lost reply it is not: the next try meets a conflict with the first.
func NeverLanded(err error) bool {
	_, wasRepeated := errors.AsType[repeated](err)
	return !wasRepeated && code(err) >= http.StatusBadRequest && code(err) < http.StatusInternalServerError
}

func retry(ctx context.Context, served bool, try func() error) error {
	delay, internalErrors, logins := 100*time.Millisecond, 0, 0
	for tries := 1; ; tries++ {
		err := try()
		if err != nil && tries > 1 {
			err = repeated{err}
		}
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case code(err) == http.StatusInternalServerError, served && apierrors.IsNotFound(err) && missingName(err) == "":
			if internalErrors++; internalErrors == briefTries {
				return err
			}
		case apierrors.IsUnauthorized(err):
			if logins++; logins == loginTries {
				return err
			}
		case !overloaded(err):
			return err
		case tries >= patientTries:
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		seconds, _ := apierrors.SuggestsClientDelay(err)
		if err := Sleep(ctx, max(wait.Jitter(delay, 0.2), min(time.Duration(seconds)*time.Second, longestWait))); err != nil {
			return err
		}
		delay = min(2*delay, 5*time.Second)
	}
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func code(err error) int32 {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code
	}
	return 0
}

func answered(err error) bool { return code(err) != 0 }

// overloaded reports whether err says nothing about the request, only about the
// server or the way to it.
func overloaded(err error) bool {
	switch code(err) {
	case 0:
		_, wasWithheld := errors.AsType[withheld](err)
		_, wasLong := errors.AsType[longReply](err)
		return err != nil && !wasWithheld && !wasLong
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// Refused reports whether err is the API server's answer to this very request.
func Refused(err error) bool {
	return answered(err) && !errors.Is(err, ErrUnavailable) && !apierrors.IsUnauthorized(err)
}

// Gone reports whether err says that the object of this name does not exist. A 404
// to a read also comes for a version that is not served.
func Gone(err error, name string) bool {
	return apierrors.IsNotFound(err) && missingName(err) == name
}

func missingName(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Name
	}
	return ""
}

// OnConflict runs a read and a write again while the write meets a conflict.
func OnConflict(ctx context.Context, try func() error) error {
	for tries := 1; ; tries++ {
		if err := try(); !apierrors.IsConflict(err) || tries == 10 {
			return err
		}
		if err := Sleep(ctx, wait.Jitter(time.Duration(tries-1)*10*time.Millisecond, 1)); err != nil {
			return err
		}
	}
}
