#!/bin/bash
# A mock for nvidia-cuda-mps-control. Its daemon only sleeps. In the current directory it appends
# every command to mps.log, and takes its clients' process ids from the file "clients".
# MOCK_MPS=broken cannot start, and MOCK_MPS=deaf does not quit.
set -eu
control=$CUDA_MPS_PIPE_DIRECTORY/control

if [ "${1-}" = -d ]; then
  if [ "${MOCK_MPS-}" = broken ]; then
    echo "An instance of this daemon is already running" >&2
    exit 1
  fi
  setsid sleep 100 &
  echo $! >"$control"
  echo "start, share ${CUDA_MPS_ACTIVE_THREAD_PERCENTAGE-unset}" >>mps.log
  exit
fi

daemon=$(cat "$control")
kill -0 "$daemon"
while read -r command _ client; do
  case $command in
    get_server_list) echo "$daemon" ;;
    get_client_list) cat clients 2>/dev/null || true ;;
    terminate_client) kill -0 "$client" && echo "terminate a living client" >>mps.log ;;
    quit)
      echo quit >>mps.log
      [ "${MOCK_MPS-}" = deaf ] || kill "$daemon"
      ;;
  esac
done
