import com.eatthepath.pushy.apns.auth.ApnsVerificationKey;
import com.eatthepath.pushy.apns.server.*;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.handler.codec.http2.Http2Headers;
import java.io.File;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.security.*;
import java.time.Instant;
import java.util.*;

/**
 * Runs Pushy's validating APNs server on loopback until standard input ends. It prints its port,
 * and then a line of JSON for each request.
 *
 * <p>Arguments: CERTIFICATE KEY DEVICE..., where a device is
 * TOPIC,TEAM_ID,KEY_ID,PUBLIC_KEY_FILE,TOKEN[,DEAD_SINCE_MS].
 */
public final class MockApns implements MockApnsServerListener {
  public static void main(String[] args) throws Exception {
    Security.insertProviderAt(new JwsSignatures(), 1);
    var tokens = new HashMap<String, Set<String>>();
    var deaths = new HashMap<String, Instant>();
    var keys = new HashMap<String, ApnsVerificationKey>();
    var topics = new HashMap<ApnsVerificationKey, Set<String>>();
    for (var device : Arrays.copyOfRange(args, 2, args.length)) {
      var part = device.split(",");
      keys.putIfAbsent(
          part[2], ApnsVerificationKey.loadFromPkcs8File(new File(part[3]), part[1], part[2]));
      topics.computeIfAbsent(keys.get(part[2]), key -> new HashSet<>()).add(part[0]);
      tokens.computeIfAbsent(part[0], topic -> new HashSet<>()).add(part[4]);
      if (part.length > 5) deaths.put(part[4], Instant.ofEpochMilli(Long.parseLong(part[5])));
    }
    var server =
        new MockApnsServerBuilder()
            .setServerCredentials(new File(args[0]), new File(args[1]), null)
            .setUseAlpn(true)
            .setHandlerFactory(
                new ValidatingPushNotificationHandlerFactory(tokens, deaths, keys, topics))
            .setListener(new MockApns())
            .build();
    // Its own `start` would listen on every address.
    var field = MockApnsServer.class.getSuperclass().getDeclaredField("bootstrap");
    field.setAccessible(true);
    var channel = ((ServerBootstrap) field.get(server)).bind("127.0.0.1", 0).sync().channel();
    System.out.println(((InetSocketAddress) channel.localAddress()).getPort());
    System.in.readAllBytes();
    System.exit(0);
  }

  @Override
  public void handlePushNotificationAccepted(Http2Headers headers, ByteBuf payload) {
    handlePushNotificationRejected(headers, payload, null, null);
  }

  @Override
  public void handlePushNotificationRejected(
      Http2Headers headers, ByteBuf payload, RejectionReason reason, Instant deadSince) {
    var fields = new StringJoiner(",", "{", "}");
    headers.forEach(one -> fields.add("\"" + one.getKey() + "\":\"" + one.getValue() + "\""));
    System.out.printf(
        "{\"verdict\":\"%s\",\"headers\":%s,\"payload\":%s}%n",
        Objects.toString(reason, "ACCEPTED"),
        fields,
        payload.toString(0, payload.writerIndex(), StandardCharsets.UTF_8));
  }

  /** Pushy reads a token's signature as DER, whereas RFC 7518 has the two numbers side by side. */
  private static final class JwsSignatures extends Provider {
    private static final long serialVersionUID = 1;

    JwsSignatures() {
      super("JWS", "1", "");
      var jws = Security.getProvider("SunEC").getService("Signature", "SHA256withECDSAinP1363Format");
      putService(
          new Service(this, "Signature", "SHA256withECDSA", jws.getClassName(), null, null) {
            @Override
            public Object newInstance(Object parameter) throws NoSuchAlgorithmException {
              return jws.newInstance(parameter);
            }
          });
    }
  }
}
