<?php

declare(strict_types=1);

namespace Runctl\Process;

/**
 * Keeps a socket from the programs that this process starts, which would hold it open after the process has died.
 *
 * PHP cannot set a socket's close-on-exec flag. But the kernel sets it on a descriptor that a process sends to itself.
 *
 * @internal
 */
final class CloseOnExec
{
    /**
     * @param resource $stream A socket that has carried nothing yet.
     * @return resource The one to use in its place. Without the sockets extension, it is the same.
     */
    public static function apply(mixed $stream): mixed
    {
        if (!function_exists('socket_recvmsg') || !defined('MSG_CMSG_CLOEXEC')) {
            return $stream;
        }
        $sent = ['iov' => ['x'], 'control' => [['level' => SOL_SOCKET, 'type' => SCM_RIGHTS, 'data' => [$stream]]]];
        $received = ['buffer_size' => 1, 'controllen' => socket_cmsg_space(SOL_SOCKET, SCM_RIGHTS, 1)];
        $passed = socket_create_pair(AF_UNIX, SOCK_DGRAM, 0, $pair)
            && socket_sendmsg($pair[0], $sent)
            && socket_recvmsg($pair[1], $received, MSG_CMSG_CLOEXEC);
        $copy = $passed ? socket_export_stream($received['control'][0]['data'][0]) : false;
        if ($copy === false) {
            return $stream;
        }
        fclose($stream);
        return $copy;
    }
}
