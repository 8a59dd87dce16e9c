package dev.mylock.testkit;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** Stands between a client and a server on loopback, to count its traffic and to cut it off. */
public final class Proxy implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final Set<Socket> clients = ConcurrentHashMap.newKeySet();
    private final AtomicInteger mostOpen = new AtomicInteger();
    private final AtomicLong bytes = new AtomicLong();
    private volatile boolean silent;
    private boolean refusing;

    public Proxy(int target) throws IOException {
        daemon(() -> {
            while (true) {
                serve(listener.accept(), target);
            }
        });
    }

    private synchronized void serve(Socket client, int target) throws IOException {
        if (refusing) {
            client.close();
            return;
        }
        Socket server = new Socket(InetAddress.getLoopbackAddress(), target);
        clients.add(client);
        mostOpen.accumulateAndGet(clients.size(), Math::max);
        daemon(() -> relay(client, server));
        daemon(() -> relay(server, client));
    }

    public int port() {
        return listener.getLocalPort();
    }

    public int open() {
        return clients.size();
    }

    public int mostOpen() {
        return mostOpen.get();
    }

    public long bytes() {
        return bytes.get();
    }

    /** Drops all that is sent from now on, without a reset. */
    public void silence() {
        silent = true;
    }

    /** Ends the open connections, and any silence. */
    public synchronized void cut() {
        for (Socket client : clients) {
            try {
                client.close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
        silent = false;
    }

    /** Ends the open connections, and each new one at once. It keeps its port, which another test could be given. */
    public synchronized void refuse() {
        refusing = true;
        cut();
    }

    @Override
    public void close() throws IOException {
        // A closed listener can still accept, until the thread that is blocked on it has woken.
        refuse();
        listener.close();
    }

    private void relay(Socket from, Socket to) throws IOException {
        try (from;
                to) {
            to.setTcpNoDelay(true);
            byte[] buffer = new byte[16384];
            for (int length; (length = from.getInputStream().read(buffer)) > 0; ) {
                bytes.addAndGet(length);
                if (!silent) {
                    to.getOutputStream().write(buffer, 0, length);
                }
            }
        } finally {
            clients.remove(from);
            clients.remove(to);
        }
    }

    private interface Work {
        void run() throws IOException;
    }

    private static void daemon(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException closed) {
                // That is how each of them ends.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }
}
