#if !canImport(CryptoKit)
import CLarderCrypto
import Foundation
import Larder

// libcrypto is given the size of each buffer, or one of the fixed size that it expects, and keeps no pointer to any.
extension Cryptography {
    static func seal(_ value: Data, key: Data, nonce: Data, authenticating context: Data) throws -> SealedValue {
        let cipher = try Cipher(encrypting: true, key: key, nonce: nonce, authenticating: context)
        let ciphertext = try cipher.process(value)
        var tag = [UInt8](repeating: 0, count: SealedValue.tagSize)
        try require(cipher.finish())
        try cipher.exchange(tag: &tag, by: EVP_CTRL_GCM_GET_TAG)
        return SealedValue(nonce: nonce, ciphertext: ciphertext, tag: Data(tag))
    }

    /// Returns nil if the tag does not match.
    static func open(_ sealed: SealedValue, key: Data, authenticating context: Data) throws -> Data? {
        let cipher = try Cipher(encrypting: false, key: key, nonce: sealed.nonce, authenticating: context)
        let value = try cipher.process(sealed.ciphertext)
        var tag = Array(sealed.tag)
        try cipher.exchange(tag: &tag, by: EVP_CTRL_GCM_SET_TAG)
        return cipher.finish() ? value : nil
    }

    static func hmacSHA256(of message: Data, key: Data) -> Data {
        // Keys are derived here, so this is the first call. By default, `exit` frees the library under busy threads.
        OPENSSL_init_crypto(UInt64(OPENSSL_INIT_NO_ATEXIT), nil)
        var code = [UInt8](repeating: 0, count: 32)
        let result = HMAC(EVP_sha256(), Array(key), Int32(key.count), Array(message), message.count, &code, nil)
        // No input can cause this, and going on would use a key of zeros.
        precondition(result != nil, "libcrypto has no HMAC-SHA-256. Check OpenSSL's configuration.")
        return Data(code)
    }
}

/// One use of AES-256-GCM.
private final class Cipher {
    private let state = EVP_CIPHER_CTX_new()

    init(encrypting: Bool, key: Data, nonce: Data, authenticating context: Data) throws {
        try require(state != nil)
        try require(EVP_CipherInit_ex(state, EVP_aes_256_gcm(), nil, Array(key), Array(nonce), encrypting ? 1 : 0) == 1)
        try feed(context, into: nil)
    }

    deinit { EVP_CIPHER_CTX_free(state) }

    func process(_ input: Data) throws -> Data {
        var output = Data(count: input.count)
        try output.withUnsafeMutableBytes { try feed(input, into: $0.baseAddress) }
        return output
    }

    /// GCM holds nothing back, so this only makes or checks the tag.
    func finish() -> Bool {
        var (unused, count): (UInt8, Int32) = (0, 0)
        defer { ERR_clear_error() }
        return EVP_CipherFinal_ex(state, &unused, &count) == 1
    }

    func exchange(tag: inout [UInt8], by command: Int32) throws {
        try require(EVP_CIPHER_CTX_ctrl(state, command, Int32(tag.count), &tag) == 1)
    }

    /// Without an output, the input is authenticated but not encrypted.
    private func feed(_ input: Data, into output: UnsafeMutableRawPointer?) throws {
        guard !input.isEmpty else { return }
        try require(input.count <= Cryptography.longestMessage)
        var count: Int32 = 0
        let status = input.withUnsafeBytes { (bytes: UnsafeRawBufferPointer) in
            EVP_CipherUpdate(state, output, &count, bytes.baseAddress, Int32(bytes.count))
        }
        try require(status == 1)
    }
}

private func require(_ succeeded: Bool) throws {
    guard !succeeded else { return }
    ERR_clear_error()
    throw CodecFailure(.unavailable, "cannot go through libcrypto's AES-256-GCM. Check OpenSSL's configuration.")
}
#endif
