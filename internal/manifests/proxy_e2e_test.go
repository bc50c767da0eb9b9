//go:build e2e

package manifests_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// proxy plays kube-proxy. It takes a port of its own on the Service, since 443 needs root.
func (n *node) proxy(ctx context.Context, name string, backends *atomic.Pointer[[]replica]) (port int, _ error) {
	services := n.kube.CoreV1().Services(n.namespace)
	service, err := services.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(service.Spec.ClusterIP)})
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go forward(listener, backends)
	port = listener.Addr().(*net.TCPAddr).Port
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/ports/0/port","value":%d}]`, port)
	_, err = services.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return port, err
}

func forward(listener net.Listener, backends *atomic.Pointer[[]replica]) {
	for turn := 0; ; turn++ {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		ready := *backends.Load()
		if len(ready) == 0 {
			_ = client.Close()
			continue
		}
		backend, err := net.Dial("tcp", ready[turn%len(ready)].address)
		if err != nil {
			_ = client.Close()
			continue
		}
		for _, pair := range [][2]net.Conn{{client, backend}, {backend, client}} {
			go func() {
				_, _ = io.Copy(pair[0], pair[1])
				_ = pair[0].Close()
			}()
		}
	}
}

// exposeJob proxies the Service that selects a Job's pod, if there is one, and
// adds the proxy's port to the flag that names it. It returns the pod's port.
func (n *node) exposeJob(ctx context.Context, pod *corev1.PodTemplateSpec, endpoints *atomic.Pointer[[]replica]) (int32, error) {
	services, err := n.kube.CoreV1().Services(n.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	c := &pod.Spec.Containers[0]
	for _, service := range services.Items {
		if !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) || slices.Contains(c.Args, "--hook=post") {
			continue
		}
		flag := slices.Index(c.Args, "--webhook-service="+service.Name)
		target := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == service.Spec.Ports[0].TargetPort.StrVal })
		if flag < 0 || target < 0 {
			return 0, fmt.Errorf("the Service %s selects the Job, which has the flags %v and the ports %v", service.Name, c.Args, c.Ports)
		}
		port, err := n.proxy(ctx, service.Name, endpoints)
		c.Args[flag] += fmt.Sprintf(":%d", port)
		return c.Ports[target].ContainerPort, err
	}
	return 0, nil
}
