package testcluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

func (c *Cluster) withEtcd(group, plural string, do func(ctx context.Context, client *clientv3.Client, prefix string) error) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{c.etcdURL}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	prefix := etcdPrefix + "/" + group + "/" + plural + "/"
	if err := errors.Join(do(ctx, client, prefix), client.Close()); err != nil {
		return fmt.Errorf("%s in etcd: %w", prefix, err)
	}
	return nil
}

// Stored returns the bytes that etcd holds for a resource, by
// "namespace/name" or, where it is cluster-scoped, by "name".
func (c *Cluster) Stored(group, plural string) (map[string][]byte, error) {
	stored := map[string][]byte{}
	return stored, c.withEtcd(group, plural, func(ctx context.Context, client *clientv3.Client, prefix string) error {
		reply, err := client.Get(ctx, prefix, clientv3.WithPrefix())
		if err != nil {
			return err
		}
		for _, kv := range reply.Kvs {
			stored[strings.TrimPrefix(string(kv.Key), prefix)] = kv.Value
		}
		return nil
	})
}

// Store is the inverse of Stored. It fills a cluster far faster than the API server does.
func (c *Cluster) Store(group, plural string, objects map[string][]byte) error {
	return c.withEtcd(group, plural, func(ctx context.Context, client *clientv3.Client, prefix string) error {
		for keys := range slices.Chunk(slices.Sorted(maps.Keys(objects)), 100) {
			puts := make([]clientv3.Op, len(keys))
			for i, key := range keys {
				puts[i] = clientv3.OpPut(prefix+key, string(objects[key]))
			}
			if _, err := client.Txn(ctx).Then(puts...).Commit(); err != nil {
				return err
			}
		}
		return nil
	})
}
