import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.TextFormat;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;

/** Answers each line of JSON, which has a record as text or as bytes, with the bytes that Java writes for it and the way that Java shows it. */
public final class Peer {
    public static void main(String[] args) throws Exception {
        ObjectMapper json = new ObjectMapper();
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            JsonNode question = json.readTree(line);
            Map<String, Object> answer;
            try {
                answer = question.has("Avro") ? avro(question) : protobuf(question);
            } catch (Exception e) {
                answer = Map.of("Error", e.toString());
            }
            System.out.write(json.writeValueAsBytes(answer));
            System.out.println();
        }
    }

    private static Map<String, Object> avro(JsonNode question) throws Exception {
        Schema written = new Schema.Parser().parse(question.get("Avro").asText());
        Schema read = question.has("As") ? new Schema.Parser().parse(question.get("As").asText()) : written;
        Object datum = new GenericDatumReader<>(written, read).read(null, question.has("Text")
            ? DecoderFactory.get().jsonDecoder(written, question.get("Text").asText())
            : DecoderFactory.get().binaryDecoder(question.get("Bytes").binaryValue(), null));
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        // This encoder gives each block of items its size.
        BinaryEncoder encoder = EncoderFactory.get().blockingBinaryEncoder(bytes, null);
        new GenericDatumWriter<>(read).write(datum, encoder);
        encoder.flush();

        GenericData logical = new GenericData();
        logical.addLogicalTypeConversion(new Conversions.DecimalConversion());
        logical.addLogicalTypeConversion(new Conversions.BigDecimalConversion());
        logical.addLogicalTypeConversion(new Conversions.UUIDConversion());
        logical.addLogicalTypeConversion(new TimeConversions.DateConversion());
        logical.addLogicalTypeConversion(new TimeConversions.TimeMillisConversion());
        logical.addLogicalTypeConversion(new TimeConversions.TimestampMicrosConversion());
        logical.addLogicalTypeConversion(new TimeConversions.LocalTimestampMillisConversion());
        Object shown = new GenericDatumReader<>(read, read, logical).read(null, DecoderFactory.get().binaryDecoder(bytes.toByteArray(), null));
        return Map.of("Bytes", bytes.toByteArray(), "Shown", logical.toString(shown));
    }

    private static Map<String, Object> protobuf(JsonNode question) throws Exception {
        Map<String, FileDescriptor> files = new HashMap<>();
        FileDescriptor last = null;
        for (FileDescriptorProto file : FileDescriptorSet.parseFrom(question.get("Files").binaryValue()).getFileList()) {
            last = FileDescriptor.buildFrom(file, file.getDependencyList().stream().map(files::get).toArray(FileDescriptor[]::new));
            files.put(file.getName(), last);
        }
        Descriptor type = last.getMessageTypes().get(0);
        DynamicMessage.Builder message = DynamicMessage.newBuilder(type);
        if (question.has("Text")) {
            TextFormat.merge(question.get("Text").asText(), message);
        } else {
            message.mergeFrom(question.get("Bytes").binaryValue());
        }
        return Map.of("Bytes", message.build().toByteArray(), "Shown", TextFormat.printer().printToString(message));
    }
}
