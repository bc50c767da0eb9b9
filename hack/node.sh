#!/bin/bash
# A one-node Kubernetes cluster with a real kubelet, containerd and kube-proxy. Needs root.
#
#   hack/node.sh check         fail, and say why, if this machine cannot start it
#   hack/node.sh up            start it, and wait until the node is Ready
#   hack/node.sh exec CMD...   run a command inside, with KUBECONFIG set and kubectl, helm and ctr on the PATH
#   hack/node.sh down          end it, and remove its files and cgroups
#
# It lives in its own network, mount, PID, UTS, IPC and cgroup namespaces, with no route out.
# Load an image with: hack/node.sh exec ctr images import FILE.tar
set -euo pipefail

DIR=${NODE_DIR:-${TMPDIR:-/tmp}/crdshift-node} # state and logs; keep it short, since it holds sockets
NAME=kube-$(basename "$DIR")           # of the cgroup subtree
NET=198.18                             # node NET.0.1, pods NET.0.0/24, Services NET.1.0/24
TOOLS=$("$(dirname "$0")/tools.sh" kube 1.34)
export PATH=$TOOLS:$PATH:/usr/sbin KUBECONFIG=$DIR/kubeconfig KUBECACHEDIR=$DIR/cache
export CONTAINERD_NAMESPACE=k8s.io ETCDCTL_API=3

packages() {
	local debs=(containerd runc containernetworking-plugins iptables conntrack iproute2 busybox-static openssl)
	if ! dpkg -s "${debs[@]}" >/dev/null 2>&1; then
		apt-get update -qq && apt-get install -qq -y --no-install-recommends "${debs[@]}"
	fi
}

within() { # SECONDS CMD...
	local end=$((SECONDS + $1)); shift
	until "$@" >/dev/null 2>&1; do
		((SECONDS < end)) || { echo "timed out: $*; see $DIR/*.log" >&2; return 1; }
		sleep 0.5
	done
}

# Moves this process to a new cgroup below its present one, in each hierarchy.
own_cgroups() {
	local controllers path group
	while IFS=: read -r _ controllers path; do
		controllers=${controllers#name=}
		group=/sys/fs/cgroup/${controllers:-unified}${path%/}/$NAME
		mkdir "$group" && echo "$group" >>"$DIR/cgroups"
		[ "$controllers" != cpuset ] || for f in cpus mems; do cat "$group/../cpuset.$f" >"$group/cpuset.$f"; done
		# By default the whole cluster would get the CPU share of one process.
		[ ! -e "$group/cpu.shares" ] || echo 4096 >"$group/cpu.shares"
		echo $$ >"$group/cgroup.procs"
	done <<<"$(cat /proc/self/cgroup)"
}

mounts() {
	local controllers d
	mount --make-rshared /   # unshare has made it private first, so nothing reaches the host
	mount -t sysfs sysfs /sys
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while IFS=: read -r _ controllers _; do
		d=/sys/fs/cgroup/${controllers#name=}
		[ -z "$controllers" ] || { mkdir "$d" && mount -t cgroup -o "${controllers/name=/none,name=}" cgroup "$d"; }
	done </proc/self/cgroup
	mount -t tmpfs tmpfs /run
	for d in var/lib var/log; do mkdir -p "$DIR/$d" && mount --bind "$DIR/$d" "/$d"; done
	: >"$DIR/resolv.conf" && mount --bind "$DIR/resolv.conf" /etc/resolv.conf
	# The kubelet sets these, and no namespace holds them. It gets files that have its values already.
	for d in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		echo "${d#*=}" >"/run/${d//\//.}" && mount --bind "/run/${d//\//.}" "/proc/sys/${d%=*}"
	done
}

network() {
	hostname node
	ip link set lo up
	ip link add cni0 address 02:00:00:00:00:01 type bridge
	ip addr add $NET.0.1/24 dev cni0
	ip link set cni0 up
	ip route add $NET.1.0/24 dev cni0
	sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
}

configure() {
	openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=node -keyout tls.key -out tls.crt \
		-addext "subjectAltName=IP:$NET.0.1,IP:$NET.1.1" 2>/dev/null
	openssl req -x509 -newkey rsa:2048 -nodes -subj /O=system:masters/CN=apiserver \
		-keyout client.key -out client.crt 2>/dev/null   # for `kubectl logs`
	echo admin,admin,1,system:masters >tokens
	kubectl config set-cluster node --server https://$NET.0.1:6443 --certificate-authority tls.crt --embed-certs
	kubectl config set-credentials admin --token admin
	kubectl config set-context node --cluster node --user admin
	kubectl config use-context node
	mkdir -p cni
	cat >cni/pods.conflist <<-END
		{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "hairpinMode": true,
		 "ipam": {"type": "host-local", "subnet": "$NET.0.0/24", "routes": [{"dst": "$NET.1.0/24", "gw": "$NET.0.1"}]}}]}
	END
	cat >containerd.toml <<-END
		version = 2
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "node.invalid/pause:1"
		restrict_oom_score_adj = true
		disable_apparmor = true
		cni = {bin_dir = "/usr/lib/cni", conf_dir = "$DIR/cni"}
		[plugins."io.containerd.internal.v1.opt"]
		path = "/var/lib/containerd/opt"
	END
	cat >kubelet.yaml <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		authentication: {x509: {clientCAFile: $DIR/client.crt}}
		cgroupDriver: cgroupfs
		failCgroupV1: false
		failSwapOn: false
		oomScoreAdj: 0
		resolvConf: ""
		volumePluginDir: /var/lib/kubelet/volume-plugins
		imageGCHighThresholdPercent: 100
		evictionHard: {memory.available: 100Mi}
	END
}

# Debian's static busybox is the pause image, and a shell for tests.
pause_image() {
	mkdir -p pause/root/bin && cd pause
	cp /bin/busybox root/bin/ && for p in sh sleep; do ln -s busybox root/bin/$p; done
	tar -C root -cf layer.tar .
	cat >config.json <<-END
		{"architecture": "$(dpkg --print-architecture)", "os": "linux",
		 "config": {"User": "65535", "Env": ["PATH=/bin"], "Entrypoint": ["sleep", "inf"]},
		 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -c-64)"]}}
	END
	echo '[{"Config": "config.json", "RepoTags": ["node.invalid/pause:1"], "Layers": ["layer.tar"]}]' >manifest.json
	tar -c manifest.json config.json layer.tar | ctr images import -
	cd ..
}

start() { "$@" >"$DIR/$1.log" 2>&1 & }

# PID 1 of the namespaces. When it ends, the kernel ends all the rest.
init() {
	cd "$DIR"
	mounts; network; configure
	start etcd --data-dir etcd
	start containerd --config containerd.toml
	start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$NET.0.1 \
		--service-cluster-ip-range=$NET.1.0/24 --tls-cert-file=tls.crt --tls-private-key-file=tls.key \
		--token-auth-file=tokens --authorization-mode=RBAC --kubelet-preferred-address-types=InternalIP \
		--service-account-key-file=tls.key --service-account-signing-key-file=tls.key \
		--service-account-issuer=https://$NET.0.1 --client-ca-file=client.crt \
		--kubelet-client-certificate=client.crt --kubelet-client-key=client.key
	within 60 ctr version
	pause_image
	within 240 kubectl get --raw /readyz
	local common=(--kubeconfig=kubeconfig --leader-elect=false --secure-port=0)
	start kube-controller-manager "${common[@]}" --root-ca-file=tls.crt --service-account-private-key-file=tls.key \
		--flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins
	start kube-scheduler "${common[@]}"
	start kubelet --kubeconfig=kubeconfig --config=kubelet.yaml --node-ip=$NET.0.1
	# Zeroes keep kube-proxy from sizing the conntrack table, which is the host's.
	start kube-proxy --kubeconfig=kubeconfig --proxy-mode=iptables --cluster-cidr=$NET.0.0/24 \
		--conntrack-max-per-core=0 --oom-score-adj=0
	touch started
	while :; do sleep inf & wait $! || true; done
}

inside() { nsenter --target "$(cat "$DIR/pid")" --net --mount --pid --uts --ipc --wdns="$PWD" "$@"; }
running() { [ -s "$DIR/pid" ] && grep -qzx init "/proc/$(cat "$DIR/pid")/cmdline" 2>/dev/null; }

case ${1:-} in
check) # prints why this machine cannot start a node
	[ "$(id -u)" = 0 ] || { echo "it needs root"; exit 1; }
	command -v apt-get >/dev/null || { echo "it needs Debian's packages"; exit 1; }
	[ -d /sys/fs/cgroup/memory ] || { echo "it needs cgroup v1"; exit 1; }
	unshare --net --mount --pid --cgroup --fork true 2>/dev/null || { echo "it may not create namespaces"; exit 1; }
	;;
up)
	"$0" check >&2
	packages
	mkdir "$DIR"
	setsid -f "$0" launch </dev/null >"$DIR/init.log" 2>&1
	within 10 test -s "$DIR/launcher"
	within 10 pgrep -P "$(cat "$DIR/launcher")" -f ' init$'
	pgrep -P "$(cat "$DIR/launcher")" -f ' init$' >"$DIR/pid"
	within 300 test -e "$DIR/started"
	within 180 inside kubectl wait --for=condition=Ready node/node --timeout=5s
	within 120 inside kubectl get serviceaccount/default configmap/kube-root-ca.crt
	;;
launch)
	own_cgroups
	echo $$ >"$DIR/launcher"
	exec unshare --net --mount --pid --uts --ipc --cgroup --fork --mount-proc "$0" init
	;;
init) init ;;
exec) shift; inside "$@" ;;
down)
	[ -f "$DIR/cgroups" ] || exit 0
	! running || kill -KILL "$(cat "$DIR/pid")"
	while read -r group; do
		[ ! -d "$group" ] || within 60 find "$group" -depth -type d -delete
	done <"$DIR/cgroups"
	rm -rf --one-file-system "$DIR"
	;;
*) sed -n '2,10s/^# \?//p' "$0" >&2; exit 2 ;;
esac
