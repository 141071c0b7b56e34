package org.apache.storm.drpc;

import gale.host.Host;
import java.util.Map;
import org.apache.storm.generated.DRPCExecutionException;
import org.apache.storm.generated.DRPCRequest;
import org.apache.storm.generated.DistributedRPCInvocations;

/** Stands in for Storm's class of this name, by which spouts and bolts reach a DRPC server. Here the server is their own worker. */
public class DRPCInvocationsClient implements DistributedRPCInvocations.Iface, AutoCloseable {
    private final String host;
    private final int port;

    /** Connects to nothing. */
    public DRPCInvocationsClient(Map<String, Object> conf, String host, int port) {
        this.host = host;
        this.port = port;
    }

    public String getHost() {
        return host;
    }

    public int getPort() {
        return port;
    }

    public boolean isConnected() {
        return true;
    }

    /** There is no connection to lose. */
    public void reconnectClient() {
    }

    @Override
    public DRPCRequest fetchRequest(String function) {
        DRPCRequest request = Host.requests(function).poll();
        return request == null ? new DRPCRequest("", "") : request;
    }

    @Override
    public void result(String id, String result) {
        Host.answer(id, false, result == null ? "" : result);
    }

    @Override
    public void failRequest(String id) {
        Host.answer(id, true, "the request failed");
    }

    @Override
    public void failRequestV2(String id, DRPCExecutionException e) {
        Host.answer(id, true, String.valueOf(e.get_msg()));
    }

    @Override
    public void close() {
    }
}
