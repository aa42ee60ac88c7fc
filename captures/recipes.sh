# shellcheck shell=bash
# How each capture in rxe/ is made. captures/record reads this.
#
#   recipe NAME SERVER CLIENT [OPTION...]    the two commands, and options for 'rdmascope record'
#   alike NAME COMMAND [OPTION...]           for a client that is the server's command with the server's address
#   derived NAME FROM EDIT...                another capture, through 'rdmascope rewrite'

server=192.0.2.1 client=192.0.2.2
server6=2001:db8::1 client6=2001:db8::2

# GID 1 is the IPv4 address, and GID 2 the IPv6 address.
perftest='-F -x 1'
writes="ib_write_bw $perftest -n 6 -s 2321 -t 4"
single_writes="ib_write_bw $perftest -s 64 -t 1"
reads="ib_read_bw $perftest -n 6 -s 2321 -t 4"
pings="rping -c -V -C 3 -S 3000 -a $server"

write_middle=bth.opcode=7 write_last=bth.opcode=8 write_only=bth.opcode=10
read_response_middle=bth.opcode=14 acknowledge=bth.opcode=17 atomic_acknowledge=bth.opcode=18
cm_rep=mad.attribute=0x13

recipe rping-ipv4 'rping -s -V -S 3000' "$pings"
recipe rping-ipv6 'rping -s -V -a ::' "rping -c -V -C 3 -a $server6"
recipe rdma-client-server rdma_server "rdma_client -s $server"
recipe ucmatose-4-connections 'ucmatose -c 4 -C 3' "ucmatose -c 4 -C 3 -s $server"
alike rc-pingpong-no-cm 'ibv_rc_pingpong -g 1 -n 5 -s 2321'
alike srq-8-qps-no-cm 'ibv_srq_pingpong -g 1 -q 8 -n 24 -s 300'
alike write-4-qps-no-cm "$writes -q 4"
alike write-cm "$writes -R"
alike read-no-cm "$reads"
alike atomic-fetch-add "ib_atomic_bw $perftest -n 8 -t 4"
alike atomic-compare-swap "ib_atomic_bw $perftest -n 8 -t 4 -A CMP_AND_SWAP"
recipe udaddy-sidr 'udaddy -C 3' "udaddy -C 3 -s $server"
alike uc-pingpong 'ibv_uc_pingpong -g 1 -n 5 -s 2321'
alike ud-pingpong-ipv4 'ibv_ud_pingpong -g 1 -n 5 -s 1023'
alike ud-pingpong-ipv6 'ibv_ud_pingpong -g 2 -n 5 -s 1024'
alike with-immediate 'workload immediate'
alike send-with-invalidate 'workload invalidate'
alike atomic-write 'workload atomic-write' --kernel 6.12
alike flush 'workload flush' --kernel 6.12

# The three addresses get the GIDs 3 to 5. The kernel updates its table a moment later.
recipe gid-table-with-hole \
    'seq 10 12 | xargs -I N ip address add 192.0.2.N/32 dev eth0
     ip address del 192.0.2.11/32 dev eth0; sleep 1
     grep . /sys/class/infiniband/rxe0/ports/1/gids/[0-5]; rping -s -V' \
    'rping -c -V -C 1 -a 192.0.2.12'
recipe mad-rmpp-same-tid-both-ways "workload rmpp-server $server6 $client6" "workload rmpp-client $client6 $server6"
recipe fault-mad-rmpp-never-acknowledged "workload rmpp-server $server $client" "workload rmpp-client $client $server"
recipe cm-reject-no-listener true "$pings"

alike fault-write-packet-lost "$writes" --drop $write_middle,nth:3 --tap before
alike fault-ack-lost "$single_writes -n 6" --drop $acknowledge,nth:2
alike fault-read-response-lost "$reads" --drop $read_response_middle,nth:3
alike fault-atomic-ack-lost "ib_atomic_bw $perftest -n 8 -t 1" --drop $atomic_acknowledge,nth:3
alike fault-bit-flip "$writes" --corrupt $write_middle,nth:3
recipe fault-cm-rep-lost 'rping -s -V -S 3000' "$pings" --drop $cm_rep,nth:1
alike fault-link-dies "$single_writes -n 20" --cut $write_only,nth:7 --tap before --duration 12
# Linux 6.1 takes a packet that is larger than its path MTU.
recipe fault-mtu-mismatch 'ibv_rc_pingpong -g 1 -s 3000 -m 512' "ibv_rc_pingpong -g 1 -s 3000 -m 1024 $server" \
    --kernel 6.12
recipe fault-receive-buffer-small 'ibv_rc_pingpong -g 1 -s 100' "ibv_rc_pingpong -g 1 -s 500 $server"
recipe fault-receiver-not-ready "ib_send_bw $perftest -n 20 -s 64 -r 1" "ib_send_bw $perftest -n 20 -s 64 -t 16 $server"
alike fault-write-overtaken "$writes" --delay 0.0005@$write_middle,nth:3
alike fault-write-duplicated "$writes" --duplicate $write_last,nth:3
alike fault-ecn-marks "$writes" --set ipv4.dscp-and-ecn=2@ipv4.source=$client --mark-ecn ipv4.source=$client,nth:7-12
alike fault-write-after-invalidate 'workload stale-key'

# Faults that last. Each is captured at the host that can see it.
from_server=ethernet.source=02:00:00:00:00:01 from_client=ethernet.source=02:00:00:00:00:02
alike fault-ttl-expired 'ibv_rc_pingpong -e -g 1 -m 256 -s 2048 -n 21' --mtu 9000 \
    --reject ttl-expired@$from_server --stop-after-fault 0.1 --tap server
alike fault-firewall "ib_write_bw $perftest -m 256 -u 17 -n 33 -s 2048 -t 2" --kernel 6.12 --mtu 4400 \
    --reject prohibited@$from_client,nth:9- --stop-after-fault 2.4 --tap client
alike fault-narrow-hop "ib_write_bw $perftest -m 2048 -u 15 -n 18 -s 8192 -t 1" --mtu 4400 \
    --narrow-hop 1500 --stop-after-fault 1.5 --tap client
recipe fault-narrow-hop-silent "rping -s -S 8192 -a $server6" "rping -c -C 35 -S 8192 -a $server6" --mtu 4400 \
    --drop longer:1500 --stop-after-fault 9.7 --tap client
alike fault-return-path-dead "ib_write_bw $perftest -m 4096 -u 17 -n 22 -s 2048 -t 2" --kernel 6.12 --mtu 9000 \
    --drop $from_server --stop-after-fault 2.4 --tap server
recipe fault-wrong-mac "rping -s -S 395 -a $server" \
    "ping -c 1 $server; /sbin/ip neighbour replace $server lladdr 02:00:00:00:80:01 dev eth0
     rping -c -C 12 -S 395 -a $server" --kernel 6.12 --mtu 4400 --duration 20 --tap client
alike fault-wrong-vlan 'ibv_srq_pingpong -q 3 -e -g 1 -m 1024 -s 110 -n 34' --kernel 6.12 --mtu 1500 \
    --tag 382@$from_server --stop-after-fault 1.5 --tap client
alike fault-read-not-allowed 'workload forbidden-read' --kernel 6.12

victim="ib_atomic_bw $perftest -m 256 -u 15 -n 5000 -e -t 8"
# Its ACK timeout is longer than the recording, which would otherwise sometimes end in a spurious retransmission.
survivor="ib_read_bw $perftest -e -u 22 -n 5000 -t 1 -s 64 -p 18600"
await_traffic="until read count </sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts && test \$count -gt 4
               do sleep 0.1; done"
recipe fault-process-killed \
    "$victim & victim=\$!; $await_traffic; $survivor & sleep 0.7; kill -9 \$victim; wait" \
    "$victim $server & $await_traffic; until sleep 1 && $survivor $server; do :; done" \
    --mtu 4400 --delay 0.02 --duration 8.7 --tap client

derived one-direction-with-resends fault-write-packet-lost --drop ipv4.source=$server
