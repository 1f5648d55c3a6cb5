# Makes each kind of certificate in the working folder. Unless it says otherwise, a server's key is `server.key`.
cat > extensions <<'END'
[authority]
basicConstraints = critical, CA:TRUE
[last_authority]
basicConstraints = critical, CA:TRUE, pathlen:0
[constrained]
basicConstraints = critical, CA:TRUE
nameConstraints = permitted;DNS:example.com
[signs_no_certificates]
basicConstraints = critical, CA:TRUE
keyUsage = digitalSignature
[no_authority]
basicConstraints = CA:FALSE
[named]
subjectAltName = DNS:localhost
[named_otherwise]
subjectAltName = DNS:db.example.com
[authority_named_otherwise]
basicConstraints = CA:TRUE
subjectAltName = DNS:db.example.com
[for_clients]
extendedKeyUsage = clientAuth
[unknown]
1.2.3.4 = critical, ASN1:NULL
END
openssl genrsa -out server.key 2048
openssl genrsa -out root.key 2048
chmod 600 server.key

# NAME COMMON-NAME ISSUER DAYS [EXTENSIONS]. With no extensions, OpenSSL before 3.2 makes one of version 1.
issue() {
    key=$1.key
    [ -e "$key" ] || cp server.key "$key"
    signer="-CA $3.crt -CAkey $3.key -CAcreateserial"
    [ "$3" != "$1" ] || signer="-signkey $key"
    openssl req -new -key "$key" -subj "/CN=$2" |
        openssl x509 -req -text $signer -days "$4" ${5:+-extfile extensions -extensions $5} -out "$1.crt"
    # A server sends its issuers too.
    case $3 in "$1" | *root) ;; *) cat "$3.crt" >> "$1.crt" ;; esac
}
# As `issue`, with a key of its own.
issuer() {
    openssl ecparam -genkey -name prime256v1 -noout -out "$1.key"
    issue "$@"
}

issue root root root 30 authority
issuer forged-root root forged-root 30 authority
issuer expired-root expired-root expired-root 0 authority
issuer middle middle root 30 last_authority
issuer expired-middle expired-middle root 0 authority
issuer too-deep too-deep middle 30 authority
issuer constrained constrained root 30 constrained
issuer unsigning unsigning root 30 signs_no_certificates
issuer other-server other-server root 30
issuer other-server-3 other-server-3 root 30 no_authority
for name in root middle expired-root expired-middle too-deep constrained unsigning other-server other-server-3; do
    issue "by-$name" localhost "$name" 30
done
issue expired localhost root 0
issue expired-self-signed localhost expired-self-signed 0 authority
for extensions in no_authority named named_otherwise authority_named_otherwise for_clients unknown; do
    issue "$extensions" localhost root 30 "$extensions"
done
issue client ops root 30
openssl req -new -x509 -days 30 -text -key server.key -subj /CN=localhost -out self-signed.crt
openssl req -new -x509 -days 30 -text -key root.key -subj /CN=localhost -out other-self-signed.crt
# A certificate of no days lasts to the end of its second.
sleep 1
