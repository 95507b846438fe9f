import Larder
import TestTraits
import Testing

@Suite(.throttled)
struct KeyNamingTests {
    @Test("SHA-256 gives the published digests")
    func digests() {
        let vectors = [
            "": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
            "abc": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
            "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq":
                "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1",
            "abcdefghbcdefghicdefghijdefghijkefghijklfghijklmghijklmnhijklmno"
                + "ijklmnopjklmnopqklmnopqrlmnopqrsmnopqrstnopqrstu":
                "cf5b16a778af8380036ce59e7b0492370b249b11e8f07a51afac45037afee9d1",
            String(repeating: "a", count: 1_000_000):
                "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0",
        ]
        for (message, digest) in vectors {
            let hex = SHA256.hash(Array(message.utf8)).map { ($0 < 16 ? "0" : "") + String($0, radix: 16) }
            #expect(hex.joined() == digest)
        }
    }

    @Test("Two keys are stored as the same bytes exactly when Swift calls them equal")
    func normalization() {
        let keys = [
            "caf\u{E9}", "cafe\u{301}", "cafe", "\u{212B}", "\u{C5}", "A\u{30A}", "\u{212A}", "K", "\u{37E}", ";",
            "\u{1100}\u{1161}\u{11A7}", "\u{AC00}\u{11A7}", "\u{AC00}", "\u{1100}\u{1161}", "\u{1100}\u{1161}\u{11A8}",
            "\u{AC01}", "\u{105D2}\u{307}", "\u{105C9}", "q\u{307}\u{323}", "q\u{323}\u{307}", "\u{958}",
            "\u{915}\u{93C}", "\u{FB01}", "fi", "\u{F900}", "\u{8C48}", "\u{FEFF}a", "a", "a\0", "\r\n", "\n", "",
        ]
        let pairs = keys.flatMap { first in keys.map { (first, $0) } }
        let disagreements = pairs.filter { ($0 == $1) != ($0.nfcBytes == $1.nfcBytes) }
        #expect(disagreements.map { "\($0.debugDescription) \($1.debugDescription)" } == [])
        #expect(keys.filter { $0.nfc != $0 || $0.nfc.nfcBytes != $0.nfcBytes } == [])
        #expect("\u{1100}\u{1161}\u{11A7}".nfcBytes == Array("\u{AC00}\u{11A7}".utf8))
        #expect("\u{105D2}\u{307}".nfcBytes == Array("\u{105C9}".utf8))
    }
}
